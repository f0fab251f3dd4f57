"""The manifests in contrib/deploy. Servers under test get only the access that these grant."""

import base64
from pathlib import Path

import yaml

from tests.e2e.apiserver import RefusedError, path_of

FOLDER = Path(__file__).resolve().parents[2] / "contrib" / "deploy"


def manifests(base):
    files = yaml.safe_load((FOLDER / base / "kustomization.yaml").read_text())["resources"]
    return [
        each for name in files for each in yaml.safe_load_all((FOLDER / base / name).read_text())
    ]


def apply(api, objects):
    for manifest in objects:
        try:
            api.create(manifest)
        except RefusedError as error:
            if error.code != 409:
                raise


def token_for(api, server):
    objects = manifests(f"{server}/access")
    apply(api, objects)
    (account,) = (each for each in objects if each["kind"] == "ServiceAccount")
    return api.call("POST", f"{path_of(account)}/token", {"spec": {}})["status"]["token"]


def kubeconfig_for(api, server, url=None):
    name = f"{server}-{url.rpartition(':')[2]}" if url else server
    return api.write_kubeconfig(name, {"token": token_for(api, server)}, url)


def grant(api, role, **rule):
    """Add a rule to a server's role, as the docs tell operators to."""
    api.patch(role, rules=[*api.get(role)["rules"], rule])


def role_of(api, server, kind):
    apply(api, objects := manifests(f"{server}/access"))
    return next(each for each in objects if each["kind"] == kind)


def registration(port, authority):
    (manifest,) = manifests("webhook/registration")
    manifest["webhooks"][0]["clientConfig"] = {
        "url": f"https://127.0.0.1:{port}/validate-resourcebinding",
        "caBundle": base64.b64encode(authority.path.read_bytes()).decode(),
    }
    return manifest
