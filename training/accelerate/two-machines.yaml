# On each machine:
#   accelerate launch --config_file training/accelerate/two-machines.yaml \
#       --machine_rank 0|1 --main_process_ip ADDRESS_OF_0 training/train.py DATA --run RUN
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16  # over both machines
main_process_port: 29500
gpu_ids: all
same_network: true
mixed_precision: "no"  # tagmend picks bf16 or fp16 for the device
