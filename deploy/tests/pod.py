"""Does a kubelet's job for one pod, from the objects in the API server."""

import base64
import shlex
import shutil
from pathlib import Path
from typing import Any

from control_plane import objects
from sandbox import Container, Host, entrypoint, succeeds


class Pod:
    def __init__(self, manifest: Any) -> None:
        self.name: str = manifest["metadata"]["name"]
        self.spec, self.host = manifest["spec"], Host()
        self.volumes = {volume["name"]: self._make(volume) for volume in self.spec["volumes"]}
        (self.prepare,) = map(self._container, self.spec["initContainers"])
        (self.node,) = map(self._container, self.spec["containers"])
        self.dns_name = f"{self.spec['hostname']}.{self.spec['subdomain']}"
        service = objects("services")[self.spec["subdomain"]]["spec"]
        assert service["selector"].items() <= manifest["metadata"]["labels"].items()
        assert service["clusterIP"] == "None" and service["publishNotReadyAddresses"]

    def start_preparing(self) -> None:
        """Starts the init container, and tells the stand-in for `kubectl exec` how to enter it."""
        Path(f"{self.name}.prepare").write_text(f'exec {shlex.join(self.prepare.wrapper())} "$@"')
        self.prepare.start()

    def start_node(self) -> None:
        self.prepare.wait()
        self.node.start()

    def url(self, port_name: str = "api") -> str:
        ports = {it["name"]: it["containerPort"] for it in self.spec["containers"][0]["ports"]}
        return f"http://{self.host.address}:{ports[port_name]}"

    def passes_probes(self) -> bool:
        assert self.node.process.poll() is None, self.node.log.read_text()
        kinds = ("startupProbe", "livenessProbe", "readinessProbe")
        probes = (self.spec["containers"][0][kind]["httpGet"] for kind in kinds)
        return all(succeeds("curl", "--fail", self.url(it["port"]) + it["path"]) for it in probes)

    def _make(self, volume: Any) -> Path:
        if claim := volume.get("persistentVolumeClaim"):
            folder = Path(claim["claimName"])
            folder.mkdir(exist_ok=True)
            return folder
        folder = Path(f"{self.name}-{volume['name']}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if source := volume.get("configMap"):
            for name, text in objects("configmaps")[source["name"]]["data"].items():
                (folder / name).write_text(text)
        elif source := volume.get("secret"):
            for name, encoded in objects("secrets")[source["secretName"]]["data"].items():
                (folder / name).write_bytes(base64.b64decode(encoded))
                (folder / name).chmod(source["defaultMode"])
        else:
            assert "emptyDir" in volume, volume
        return folder

    def _container(self, spec: Any) -> Container:
        mounts = [
            (self.volumes[mount["name"]], mount["mountPath"], mount.get("readOnly", False))
            for mount in spec["volumeMounts"]
        ]
        fields = {"metadata.name": self.name}
        environment = {
            variable["name"]: fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            for variable in spec.get("env", [])
        }
        command = spec.get("command", entrypoint()) + spec.get("args", [])
        return Container(self.host, command, mounts, environment, spec.get("workingDir", "/"))
