"""`accelerate launch -m tagmend_train DATA ...` takes the options of `tagmend train`."""

import sys

from tagmend.cli import main

main(["train", *sys.argv[1:]])
