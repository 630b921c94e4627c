#!/usr/bin/env bash
# Moves each home's data into the empty volume of its pod, which then starts. Arguments, such as
# --namespace NAME, go to kubectl. After a failure, run it again.
#
# The data holds a validator's lease, of which there must never be two: a pod gets to use its copy
# only after the one here is gone.
set -euo pipefail
cd "$(dirname "$0")"
flags=("$@")

in_pod() {
    kubectl "${flags[@]}" exec --stdin "$1" --container prepare -- sh -euc "$2"
}

await_pod() {
    local answer
    for _ in {1..150}; do
        answer=$(in_pod "$1" 'test ! -e data' 2>&1 </dev/null) && return
        sleep 2
    done
    echo "$1 is not waiting for data; see \`kubectl describe pod $1\`. $answer" >&2
    return 1
}

send() {
    local home=$1 pod=$2
    if [[ -d $home/data && ! -e $home/sent ]]; then
        echo "Moving $home/data to $pod" >&2
        await_pod "$pod"
        tar -C "$home" --sparse -cz data |
            in_pod "$pod" 'rm -rf incoming; mkdir incoming; tar -C incoming -xz; sync -f .'
        touch "$home/sent"
    fi
    if [[ -e $home/sent ]]; then
        rm -rf "$home/data"
        if ! in_pod "$pod" 'mv -T incoming/data data; rmdir incoming' </dev/null; then
            echo "If $pod has started all the same, remove $home/sent. Then run this again." >&2
            return 1
        fi
        rm "$home/sent"
    fi
}

