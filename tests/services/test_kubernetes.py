"""The manifests on a real API server, with the real operator. No kubelet, so no pod starts."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.service


def start_api_server(lab):
    client, peer = (f"http://127.0.0.1:{lab.free_port()}" for _ in range(2))
    port = lab.free_port()
    lab.run("openssl", "genrsa", "-out", "accounts.key", "2048")
    (lab.folder / "tokens.csv").write_text("token,admin,1,system:masters\n")
    lab.start(
        "etcd",
        *("etcd", "--data-dir=etcd", f"--listen-peer-urls={peer}"),
        *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
    )
    lab.start(
        "api",
        *("kube-apiserver", f"--etcd-servers={client}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=certs"),
        *("--endpoint-reconciler-type=none", "--token-auth-file=tokens.csv"),
        *("--authorization-mode=RBAC", "--service-account-issuer=https://127.0.0.1"),
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        *("--service-cluster-ip-range=10.0.0.0/24", "--disable-admission-plugins=ServiceAccount"),
    )
    server = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(lab.folder / "certs/apiserver.crt"),
    }
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": "token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (lab.folder / "kubeconfig").write_text(json.dumps(config))
    lab.env["KUBECONFIG"] = str(lab.folder / "kubeconfig")
    lab.await_port(port)
    lab.until(lambda: not lab.run("kubectl", "get", "service/kubernetes", status=None).returncode)


def start_operator(lab):
    # dask-kubernetes may live in an environment of its own; its `kopf` shows where.
    environment = Path(shutil.which("kopf", path=lab.env["PATH"])).parents[1]
    (definitions,) = environment.glob("lib/python3.??/site-packages/dask_kubernetes/**/crds")
    lab.run("kubectl", "create", "-f", definitions)
    lab.run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    controller = "dask_kubernetes.operator.controller"
    lab.start("operator", "kopf", "run", "-m", controller, "--all-namespaces", "--standalone")


def listed(lab, kind, cluster):
    found = lab.run("kubectl", "get", kind, "-l", f"dask.org/cluster-name={cluster}", "-o", "json")
    return json.loads(found.stdout)["items"]


def test_the_operator_makes_confined_pods_behind_the_network_policy(lab):
    lab.need("etcd", "kube-apiserver", "kubectl", "kopf", "openssl")
    start_api_server(lab)
    start_operator(lab)
    lab.run(
        "kubectl", "label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted"
    )
    manifests = lab.deploy / "kubernetes"
    lab.run("kubectl", "apply", "--validate=strict", "-f", manifests)

    misspelled = (manifests / "job.yaml").read_text().replace("volumeMounts", "volumeMount")
    refusal = lab.run("kubectl", "apply", "--dry-run=server", "-f-", input=misspelled, status=1)
    assert "unknown field" in refusal.stderr

    *_, policy = yaml.safe_load_all((manifests / "common.yaml").read_text())
    guarded = policy["spec"]["podSelector"]["matchLabels"].items()
    (runner,) = lab.until(lambda: listed(lab, "pods", "sweep"))
    assert runner["metadata"]["labels"].items() >= guarded
    assert runner["spec"]["containers"][0]["env"][0]["name"] == "DASK_SCHEDULER_ADDRESS"
    for cluster, n_workers in (("sweep", 8), ("sweepengine", 1)):
        lab.until(lambda c=cluster, n=n_workers: len(listed(lab, "deployments", c)) == n + 1)
        pods = [item["spec"]["template"] for item in listed(lab, "deployments", cluster)]
        assert all(pod["metadata"]["labels"].items() >= guarded for pod in pods)
        (service,) = listed(lab, "services", cluster)
        selector = service["spec"]["selector"].items()
        assert service["spec"]["type"] == "ClusterIP"
        assert sum(pod["metadata"]["labels"].items() >= selector for pod in pods) == 1
        for pod in pods[0], pods[-1]:  # a worker and the scheduler pass the restricted standard
            bare = json.dumps({"apiVersion": "v1", "kind": "Pod", **pod})
            lab.run("kubectl", "create", "--dry-run=server", "-f-", input=bare)
    lab.run("kubectl", "create", "job", "tonight", "--from=cronjob/sweep-nightly")
    nightly = json.loads(lab.run("kubectl", "get", "job/tonight", "-o", "json").stdout)
    pod = nightly["spec"]["template"]
    assert pod["metadata"]["labels"].items() >= guarded
    bare = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tonight"}, "spec": pod["spec"]}
    lab.run("kubectl", "create", "--dry-run=server", "-f-", input=json.dumps(bare))
    owner = ("daskautoscaler/sweepengine", "-o", "jsonpath={.metadata.ownerReferences[*].kind}")
    lab.until(lambda: lab.run("kubectl", "get", *owner).stdout == "DaskCluster")

    succeeded = json.dumps({"status": {"phase": "Succeeded"}})
    lab.run("kubectl", "patch", "pod/sweep-runner", "--subresource=status", "-p", succeeded)
    lab.until(lambda: not listed(lab, "daskclusters", "sweep"))
