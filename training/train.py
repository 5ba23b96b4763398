"""`accelerate launch training/train.py DATA ...` takes the options of `tagmend train`."""

import runpy

if __name__ == "__main__":
    runpy.run_module("tagmend_train")
