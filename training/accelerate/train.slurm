#!/usr/bin/env bash
# sbatch training/accelerate/train.slurm coco2014 --recipe mllsc-coco
# The run folder is named after the job, so a requeued job goes on from its last checkpoint.
#SBATCH --job-name=tagmend
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --signal=TERM@120
set -euo pipefail

FIRST_NODE=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export FIRST_NODE

# In single quotes, so that each node fills in its own number.
srun bash -c 'exec accelerate launch --multi_gpu \
    --num_machines "$SLURM_NNODES" --num_processes $((SLURM_NNODES * SLURM_GPUS_ON_NODE)) \
    --machine_rank "$SLURM_NODEID" --main_process_ip "$FIRST_NODE" --main_process_port 29500 \
    -m tagmend_train "$@" --run "runs/slurm-$SLURM_JOB_ID" --resume' launch "$@"
