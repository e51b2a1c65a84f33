#!/usr/bin/env bash
# Runs a sweep on a real one-node Slurm, and checks it against serial and joblib runs.
#
#   apt-get install slurmctld slurmd slurm-client munge iproute2
#   sudo scripts/check_slurm.sh [DIRECTORY WITH THE headstart COMMAND, default .venv/bin]
#
# The cluster lives in network and process namespaces of its own, with nothing but loopback, and
# keeps its files in a temporary directory. Leaving the namespaces ends every process in them.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
  bin=$(cd "${1:-.venv/bin}" && pwd)
  root=$(mktemp -d)
  trap 'rm -rf "$root"' EXIT
  unshare --net --pid --fork --kill-child --mount-proc "$0" --inside "$bin" "$root"
  exit
fi

bin=$2 root=$3 node=$(hostname -s)
chmod 755 "$root"
mkdir "$root/state" "$root/spool"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # name look-ups fail on a host with no address but 127.0.0.1

export SLURM_CONF=$root/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=headstart
SlurmctldHost=$node(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$root/munge.socket,cred_expire=5
SlurmUser=root
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool
SlurmctldPidFile=$root/slurmctld.pid
SlurmdPidFile=$root/slurmd.pid
SlurmctldLogFile=$root/slurmctld.log
SlurmdLogFile=$root/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=16384
PartitionName=main Nodes=$node Default=YES PriorityTier=1
PartitionName=urgent Nodes=$node PriorityTier=2
CONF

mungekey --create --keyfile "$root/munge.key"
munged --force --key-file "$root/munge.key" --socket "$root/munge.socket" \
  --pid-file "$root/munge.pid" --log-file "$root/munge.log" --seed-file "$root/munge.seed"
slurmctld
slurmd

wait_until() { # wait_until SECONDS COMMAND...
  local deadline=$((SECONDS + $1))
  until "${@:2}" > /dev/null 2>&1; do
    [ $SECONDS -lt $deadline ] || { echo "Timed out waiting for: ${*:2}" >&2; tail "$root"/*.log >&2; exit 1; }
    sleep 0.2
  done
}
is_node_idle() { sinfo --noheader --format %T | grep -q idle; }
has_cache_entries() { ls "$1"/.work/*.safetensors; }
count_submissions() { find "$1/.work/submitit" -name '*_submission.sh' | sed 's|.*/||' | sort -u | wc -l; }
expect_cancellation() { # expect_cancellation PID OUTPUT_DIRECTORY CANCELLED_JOB_COUNT
  local status=0
  wait "$1" || status=$?
  cat "$2.txt"
  [ $status -eq 1 ]
  [ "$(grep --count 'cancelled (Slurm job' "$2.txt")" -eq "$3" ]
  [ "$(count_submissions "$2")" -eq 1 ]
  [ -z "$(squeue --noheader)" ]
}
wait_until 60 is_node_idle

cd "$root"
sweep=(-m env=gridworld method=macros,macros_lzw seed=0,1 tasks.n_heldout=30 report.figures=false)
slurm=(hydra/launcher=slurm hydra.launcher.cpus_per_task=1)
special='100% of %j_%a'
"$bin/headstart" "${sweep[@]}" out=serial
"$bin/headstart" "${sweep[@]}" hydra/launcher=joblib out=joblib
"$bin/headstart" "${sweep[@]}" "${slurm[@]}" "out=$special"

echo "== Pre-emption: an urgent job takes the whole node"
"$bin/headstart" "${sweep[@]}" "${slurm[@]}" out=preempted &
wait_until 120 has_cache_entries preempted
srun --partition urgent --cpus-per-task 2 true
wait $!
grep "has been requeued\|preempted JobId" slurmctld.log
[ "$(count_submissions preempted)" -eq 1 ]

echo "== Time limit: the signal that Slurm sends shortly before it"
"$bin/headstart" "${sweep[@]}" "${slurm[@]}" out=timed_out &
wait_until 120 has_cache_entries timed_out
job=$(squeue --noheader --states RUNNING --sort i --format %A | head -1)
scancel --signal USR2 "$job.0"
wait $!
grep --recursive --no-filename "Caught signal SIGUSR2" timed_out/.work/submitit
grep "Requeuing JobId" slurmctld.log
[ "$(count_submissions timed_out)" -eq 1 ]

echo "== Cancellation of the array, with two jobs running and two pending"
"$bin/headstart" "${sweep[@]}" "${slurm[@]}" out=cancelled_array 2> cancelled_array.txt &
wait_until 120 has_cache_entries cancelled_array
scancel "$(squeue --noheader --format %F | head -1)"
expect_cancellation $! cancelled_array 4

echo "== Cancellation of one running job: the others finish, and the same command completes the sweep"
"$bin/headstart" "${sweep[@]}" "${slurm[@]}" out=cancelled 2> cancelled.txt &
wait_until 120 has_cache_entries cancelled
scancel "$(squeue --noheader --states RUNNING --sort i --format %i | head -1)"
expect_cancellation $! cancelled 1
"$bin/headstart" "${sweep[@]}" "${slurm[@]}" out=cancelled

for directory in joblib "$special" preempted timed_out cancelled; do
  for file in serial/*/curves.parquet serial/report/table.csv; do
    cmp "$file" "$directory/${file#serial/}"
  done
done
echo "Serial, joblib, Slurm, pre-empted, timed-out and resumed sweeps agree, and cancelled jobs stay cancelled."
