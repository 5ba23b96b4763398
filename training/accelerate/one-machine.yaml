# accelerate launch --config_file training/accelerate/one-machine.yaml --num_processes GPUS training/train.py DATA
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
gpu_ids: all
mixed_precision: "no"  # tagmend picks bf16 or fp16 for the device
