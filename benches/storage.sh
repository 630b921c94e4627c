#!/bin/bash
# Grows a chain of one validator, and after each stretch of load times restarts, a backup and a
# restore. Usage: benches/storage.sh RATE SECONDS...
#
# QUORATE names the binary, and PORT the first of two free ports. KEEP_BLOCKS turns pruning on.
# WINDOW_MS sets both the replay window and the interval of snapshots, so that a short run can
# outlast them many times.
set -euo pipefail
quorate=$(realpath "${QUORATE:-target/release/quorate}")
port=${PORT:-7480}
url=http://127.0.0.1:$((port + 1))
rate=$1
shift
dir=$(mktemp -d)
node=
trap '[ -z "$node" ] || stop KILL; rm -rf "$dir"' EXIT
cd "$dir"
: >node.log

now_ms() { echo $((${EPOCHREALTIME/./} / 1000)); }
# Runs a command quietly, and leaves the milliseconds that it took in $took.
timed() {
    local began
    began=$(now_ms)
    "$@" >last.log 2>&1 || { cat last.log node.log >&2; exit 1; }
    took=$(($(now_ms) - began))
}
start() {
    "$quorate" run --home "$@" 2>>node.log &
    node=$!
    until curl -sf "$url/readyz"; do kill -0 "$node" || return; sleep 0.01; done
}
stop() { kill "-$1" "$node"; wait "$node" || true; node=; } 2>/dev/null
committed() { sed -n 's/^committed: //p' last.log; }

timed "$quorate" testnet --chain-id storage --out . --validators 1 --base-port "$port"
sed -i "s/^keep_blocks = .*/keep_blocks = ${KEEP_BLOCKS:-0}/" node0/config.toml
if [ -n "${WINDOW_MS:-}" ]; then
    sed -i "s/^interval_ms = .*/interval_ms = $WINDOW_MS/" node0/config.toml
    sed -i -E "s/(\"max_lifetime_ms\": )[0-9]+/\1$WINDOW_MS/" node0/genesis.json
    sed -i '/"signatures": \[/,/^  \]/{/^    /d}' node0/genesis.json
    timed "$quorate" genesis sign node0/genesis.json --home node0
    # The log and its lease were of the genesis before.
    rm -r node0/data
fi
timed start node0 --override-lost-lease
echo "| transactions | blocks | data | start after SIGKILL | after a clean stop | backup | restore | its first start |"
echo "|---|---|---|---|---|---|---|---|"
total=0
for seconds in "$@"; do
    timed "$quorate" load --node "$url" --key accounts/dev0.key --rate "$rate" --duration "$seconds"
    total=$((total + $(committed)))
    stop KILL
    timed start node0 && row="$took ms"
    stop TERM
    timed start node0 && row+=" | $took ms"
    blocks=$("$quorate" ops status --node "$url" | sed -n 's/^height: //p')
    timed "$quorate" backup --home node0 --out saved && row+=" | $took ms"
    stop TERM
    timed "$quorate" restore --from saved --home restored --key node0/node.key && row+=" | $took ms"
    # It has no lease, and alone it is never ready without one.
    timed start restored --override-lost-lease
    stop TERM
    echo "| $total | $blocks | $(du -sm node0/data | cut -f1) MiB | $row | $took ms |"
    rm -rf saved restored
    timed start node0
done
