#!/usr/bin/env bash
# Imports a dump of each size, starts a validator on it, and resolves random domains over HTTP.
#
#     benches/names.sh BINARY [DOMAINS...]        # by default 1000 100000 1000000
#
# Each domain has one claim, and every tenth a rival and two votes too. READS (20000) sets how many
# are resolved, one after another on one connection, and PORT (7990) the node's first port.
set -euo pipefail

quorate=$(realpath "${1:?give the path of a quorate binary}")
shift
[ $# -gt 0 ] || set -- 1000 100000 1000000
reads=${READS:-20000}
port=${PORT:-7990}
url=http://127.0.0.1:$((port + 1))
work=$(mktemp -d)
node=
trap '[ -z "$node" ] || kill "$node"; wait; rm -rf "$work"' EXIT
cd "$work"

now_ms() { date +%s%3N; }
ask() { curl --noproxy '*' --silent --fail "$@"; }
# megabytes PID FIELD: a figure of the process's memory, or nothing once it has ended.
megabytes() { awk -v field="$2:" '$1 == field { print int($2 / 1024) }' "/proc/$1/status" 2>/dev/null || true; }

# Waits until the node answers at $1, and prints the milliseconds since its start.
answers() {
    until ask "$url$1" >/dev/null; do
        kill -0 "$node" || { cat node.log >&2; return 1; }
        sleep 0.02
    done
    echo $(($(now_ms) - began))
}

start() {
    began=$(now_ms)
    "$quorate" run --home net/node0 2>node.log &
    node=$!
}

stop() {
    kill "$node"
    wait "$node"
    node=
}

members=()
for member in $(seq 64); do
    members+=("$("$quorate" keygen --out "$member.key" | awk '$1 == "public_key:" { print $2 }')")
done
voters=(--voter "${members[0]}" --voter "${members[1]}")

echo '| domains | import ms | its peak MB | genesis MB | first start: API ms | ready ms | peak MB | restart ms | MB after the reads | resolve: median us | p99 us |'
echo '|---|---|---|---|---|---|---|---|---|---|---|'
for domains in "$@"; do
    rm -rf net genesis.json
    awk -v domains="$domains" -v members="${members[*]}" '
        function claim(who,  hash, part) {
            for (part = 0; part < 16; part++) hash = hash sprintf("%04x", rand() * 65536)
            printf "{\"key\":\"claim:%s:%s\",\"value\":{\"hash\":\"hs://s000%s\",\"timestamp\":17%011d}}\n", name, who, hash, n
        }
        BEGIN {
            count = split(members, key)
            for (n = 0; n < domains; n++) {
                name = "site-" n ".p2p"
                claim(key[n % count + 1])
                if (n % 10) continue
                claim(rival = key[(n + 1) % count + 1])
                for (voter = 1; voter <= 2; voter++) printf "{\"key\":\"vote:%s:%s:%s\",\"value\":1}\n", name, rival, key[voter]
            }
        }' >dump.jsonl

    "$quorate" genesis new --chain-id names --validator "${members[0]}" --account "${members[0]}=1" \
        --out genesis.json >/dev/null
    began=$(now_ms)
    "$quorate" name import dump.jsonl --genesis genesis.json "${voters[@]}" >/dev/null 2>import.log &
    import=$!
    import_peak=0
    while peak=$(megabytes $import VmHWM) && [ -n "$peak" ]; do
        import_peak=$peak
        sleep 0.02
    done
    wait $import || { cat import.log >&2; exit 1; }
    import_ms=$(($(now_ms) - began))
    genesis_mb=$(stat -c %s genesis.json | awk '{ printf "%.1f", $1 / 1048576 }')

    "$quorate" testnet --chain-id names --out net --validators 1 --base-port "$port" \
        --names dump.jsonl "${voters[@]}" >/dev/null 2>import.log || { cat import.log >&2; exit 1; }
    start
    live_ms=$(answers /livez)
    ready_ms=$(answers /readyz)
    first_peak=$(megabytes "$node" VmHWM)
    stop
    start
    restart_ms=$(answers /readyz)

    awk -v domains="$domains" -v reads="$reads" -v url="$url" \
        'BEGIN { while (reads--) printf "url = %s/v1/names/site-%d.p2p\n", url, rand() * domains }' >urls
    ask --config urls --write-out '\ntook %{time_total}\n' >replies
    owned=$(grep -c '"owner":"' replies)
    [ "$owned" = "$reads" ] || { echo "only $owned of $reads domains had an owner" >&2; exit 1; }
    latency=$(awk '$1 == "took" { print int($2 * 1e6) }' replies | sort -n |
        awk '{ us[NR] = $1 } END { print us[int((NR + 1) / 2)], "|", us[int(NR * 0.99 + 0.5)] }')
    echo "| $domains | $import_ms | $import_peak | $genesis_mb | $live_ms | $ready_ms | $first_peak | $restart_ms | $(megabytes "$node" VmRSS) | $latency |"
    stop
done
