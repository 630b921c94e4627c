"""A real Kubernetes API server and controllers, with no kubelet."""

import json
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any

from sandbox import GATEWAY, eventually, run, succeeds

NAMESPACE = "test"


def kubectl(*arguments: str, stdin: str = "") -> str:
    return run("kubectl", "--warnings-as-errors", *arguments, stdin=stdin)


def objects(kind: str) -> dict[str, Any]:
    items = json.loads(kubectl("get", kind, "--output", "json"))["items"]
    return {item["metadata"]["name"]: item for item in items}


def spawn(program: str, flags: str) -> None:
    with open(f"{program}.log", "w") as log:
        subprocess.Popen([program, *flags.split()], stdout=log, stderr=log)


def start() -> None:
    """Leaves kubectl in a namespace that admits only pods of the strictest security profile."""
    token, config = secrets.token_hex(), Path("kubeconfig").resolve()
    Path("tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", "accounts.pem", "2048")
    spawn("etcd", "--data-dir etcd --unsafe-no-fsync")
    spawn(
        "kube-apiserver",
        f"--etcd-servers http://127.0.0.1:2379 --advertise-address {GATEWAY} --cert-dir certs "
        "--service-cluster-ip-range 10.89.0.0/24 --token-auth-file tokens.csv "
        "--service-account-issuer test --service-account-key-file accounts.pem "
        "--service-account-signing-key-file accounts.pem",
    )
    os.environ["KUBECONFIG"] = str(config)
    os.environ["KUBECACHEDIR"] = str(Path("cache").resolve())
    authority = "--certificate-authority=certs/apiserver.crt"
    eventually("the API server's certificate", Path("certs/apiserver.key").exists)
    kubectl("config", "set-cluster", "test", f"--server=https://{GATEWAY}:6443", authority)
    kubectl("config", "set-credentials", "admin", f"--token={token}")
    context = ["--cluster=test", "--user=admin", f"--namespace={NAMESPACE}"]
    kubectl("config", "set-context", "test", *context)
    kubectl("config", "use-context", "test")
    eventually("the API server's start", succeeds, "kubectl", "get", "--raw", "/readyz")
    spawn(
        "kube-controller-manager",
        f"--kubeconfig {config} --leader-elect=false --secure-port 0 "
        "--controllers statefulset,disruption,serviceaccount",
    )
    kubectl("create", "namespace", NAMESPACE)
    kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    eventually("the controllers' start", lambda: "default" in objects("serviceaccounts"))


def mark_ready(pod: str) -> None:
    status = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    kubectl("patch", "pod", pod, "--subresource=status", "--patch", json.dumps(status))


def evict(pod: str) -> bool:
    """Asks as `kubectl drain` does, and tells whether the budget allowed it."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction"
    try:
        kubectl("create", "--raw", path, "--filename", "-", stdin=json.dumps(eviction))
    except AssertionError as refusal:
        if "disruption budget" not in str(refusal):
            raise
        return False
    return True
