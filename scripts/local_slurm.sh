#!/usr/bin/env bash
# Run a command beside a private Slurm that listens on loopback only. LOCAL_SLURM_NODES=2 gives it two nodes.
#
#   scripts/local_slurm.sh pytest
#   scripts/local_slurm.sh graphward -m experiment=talos_alpha hydra/launcher=slurm
#
# The command gets SLURM_CONF and GRAPHWARD_LOCAL_SLURM=1. When it ends, Slurm is stopped and its files are removed.
# The exit status is the command's, or 69 if Slurm could not start. Needs Debian's slurm-wlm and munge.
set -euo pipefail
PATH=$PATH:/usr/sbin

fail() {
    echo "local_slurm.sh: $*" >&2
    exit 69
}

(($#)) || fail "give the command to run, as in: $0 pytest"
for program in slurmctld slurmd sbatch munged mungekey python3; do
    command -v "$program" >/dev/null || fail "$program is missing. Run: apt-get install slurm-wlm munge"
done

# Slurm binds to the address of the host name, so elsewhere than on loopback it needs a name of its own.
if [[ $(python3 -c 'import socket; print(socket.gethostbyname(socket.gethostname()))' 2>/dev/null) != 127.0.0.1 ]]; then
    [[ $(hostname) != localhost ]] && unshare --uts true 2>/dev/null ||
        fail "the host name $(hostname) must resolve to 127.0.0.1. Add it to /etc/hosts, or run as root."
    exec unshare --uts bash -c 'hostname localhost && exec bash "$@"' -- "$0" "$@"
fi

home=$(mktemp -d /tmp/graphward-slurm.XXXXXX)
export SLURM_CONF=$home/slurm.conf GRAPHWARD_LOCAL_SLURM=1
started=()

stop() {
    trap '' INT TERM
    [[ -z ${command_id:-} ]] || kill "$command_id" 2>/dev/null || true
    if [[ -n ${ready:-} ]]; then
        for partition in local urgent; do
            scancel --partition=$partition --signal=KILL --full 2>/dev/null || true
            scancel --partition=$partition 2>/dev/null || true
        done
        for _ in {1..50}; do
            [[ -n $(squeue --noheader 2>/dev/null) ]] || break
            sleep 0.2
        done
    fi
    for ((index = ${#started[@]} - 1; index >= 0; index--)); do
        kill "${started[index]}" 2>/dev/null || true
        wait "${started[index]}" 2>/dev/null || true
    done
    rm -rf "$home"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

host=$(hostname -s)
nodes=("$host")
for ((index = 2; index <= ${LOCAL_SLURM_NODES:-1}; index++)); do
    nodes+=("$host-$index")
done
read -r -a ports < <(python3 -c '
import socket, sys
servers = [socket.create_server(("127.0.0.1", 0)) for _ in sys.argv]
print(*(server.getsockname()[1] for server in servers))' "${nodes[@]}")
chmod 755 "$home" # munged asks for this of the folder of its socket
mkdir "$home/state" "$home/spool"
cat >"$SLURM_CONF" <<END
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$home/munge.sock
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool/%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=5
$(for index in "${!nodes[@]}"; do
    echo NodeName="${nodes[index]}" NodeAddr=127.0.0.1 Port="${ports[index + 1]}" CPUs="${LOCAL_SLURM_CPUS:-4}" RealMemory=64000
done)
MaxArraySize=${LOCAL_SLURM_MAX_ARRAY:-1001}
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=local Nodes=ALL Default=YES State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
END

mungekey --create --keyfile="$home/munge.key"
munged --foreground --key-file="$home/munge.key" --socket="$home/munge.sock" --pid-file="$home/munge.pid" \
    --seed-file="$home/munge.seed" &>"$home/munged.log" &
started+=($!)
for _ in {1..50}; do
    [[ -S $home/munge.sock ]] || sleep 0.1
done
slurmctld -D &>"$home/slurmctld.log" &
started+=($!)
for node in "${nodes[@]}"; do
    slurmd -D -N "$node" &>"$home/slurmd-$node.log" &
    started+=($!)
done

while [[ $(sinfo --partition=local --noheader --format=%t 2>/dev/null) != idle ]]; do
    if ((SECONDS > 60)); then
        tail "$home"/*.log >&2
        fail "Slurm did not start."
    fi
    sleep 0.3
done
ready=1

# In the background, so that a signal to this script is handled at once.
"$@" <&0 &
command_id=$!
status=0
wait "$command_id" || status=$?
command_id=
exit "$status"
