"""Cordons through kubectl."""

import time
from typing import Any, Dict, List, Optional, Set, Tuple

from .cluster import Cluster, Holder, Node, Words, from_text, to_text
from .errors import ClusterError, Conflict
from .record import History, Record

MANAGER = "fabsweep-cordon"
CORDONED_LABEL = "fabsweep/cordoned"
NEVER_LABEL = "fabsweep/never-cordon"
RECORD_ANNOTATION = "fabsweep/cordon"
HISTORY_ANNOTATION = "fabsweep/history"
EVENT_NAMESPACE = "default"  # where Kubernetes keeps the Events of nodes
EVENT_LENGTH = 1000

# The API server tracks no field of an object that has no entry yet, such as a bare Node.
FIRST_MANAGED_FIELDS = {
    "manager": MANAGER,
    "operation": "Update",
    "apiVersion": "v1",
    "fieldsType": "FieldsV1",
    "fieldsV1": {"f:spec": {"f:unschedulable": {}}},
}


def cordon_managers(metadata: Dict[str, Any]) -> Set[str]:
    """Who set spec.unschedulable, by the API server's own account."""
    return {
        entry.get("manager", "an unnamed client")
        for entry in metadata.get("managedFields", [])
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    }


def holder_of(item: Dict[str, Any]) -> Tuple[Holder, str]:
    if not item.get("spec", {}).get("unschedulable"):
        return Holder.NOBODY, ""
    managers = cordon_managers(item["metadata"])
    others = managers - {MANAGER}
    if others:
        return Holder.OTHER, "through " + ", ".join(sorted(others))
    if CORDONED_LABEL not in item["metadata"].get("labels", {}):
        return Holder.OTHER, f"it has no label {CORDONED_LABEL}"
    return Holder.HOOK, "" if managers else "its managedFields do not show who cordoned it"


def node_of(item: Dict[str, Any]) -> Node:
    metadata = item["metadata"]
    labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
    addresses = [entry["address"] for entry in item.get("status", {}).get("addresses", [])]
    host_name = labels.get("kubernetes.io/hostname")
    holder, remark = holder_of(item)
    return Node(
        name=metadata["name"],
        host_names=(host_name,) if host_name else (),
        addresses=tuple(addresses),
        protected=labels.get(NEVER_LABEL, "false").lower() != "false",
        holder=holder,
        remark=remark,
        record=Record.from_json(from_text(annotations.get(RECORD_ANNOTATION, ""))),
        history=History.from_json(from_text(annotations.get(HISTORY_ANNOTATION, ""))),
        marked=CORDONED_LABEL in labels or RECORD_ANNOTATION in annotations,
        native={
            "uid": metadata["uid"],
            "version": metadata["resourceVersion"],
            "tracked": "yes" if metadata.get("managedFields") else "",
        },
    )


def marks(record: Optional[Record], history: Optional[History]) -> Dict[str, Any]:
    """The metadata of a merge patch, in which null removes a key."""
    annotations = {RECORD_ANNOTATION: to_text(record.to_json()) if record else None}
    if history:
        annotations[HISTORY_ANNOTATION] = to_text(history.to_json())
    return {"labels": {CORDONED_LABEL: "true" if record else None}, "annotations": annotations}


class Kubernetes(Cluster):
    words = Words("cordon", "cordoned", f"the label {NEVER_LABEL}", "kubectl uncordon {}")
    knows_pods = True

    def kubectl(self, *arguments: str, **options: Any) -> str:
        # No --request-timeout: with it, kubectl in a pod ignores the pod's service account.
        return self.call(["kubectl", *arguments], **options)

    def get(self, *names: str) -> List[Node]:
        text = self.kubectl("get", "nodes", "--output=json", "--show-managed-fields", "--", *names)
        try:
            document = from_text(text)
            return [node_of(item) for item in ([document] if names else document["items"])]
        except (KeyError, TypeError, AttributeError):
            raise ClusterError("kubectl get nodes printed no list of nodes") from None

    def nodes(self) -> List[Node]:
        return self.get()

    def reread(self, node: Node) -> Node:
        return self.get(node.name)[0]

    def missing_rights(self) -> Optional[str]:
        ask = ("auth", "can-i", f"--namespace={EVENT_NAMESPACE}")
        missing = [
            " ".join(right)
            for right in (("patch", "nodes"), ("create", "events"))
            if self.kubectl(*ask, *right, good_codes=(0, 1)).startswith("no")
        ]
        return " or ".join(missing) or None

    def cordon(self, node: Node, record: Record) -> None:
        metadata = marks(record, History(record.cordoned_at))
        if not node.native["tracked"]:
            metadata["managedFields"] = [FIRST_MANAGED_FIELDS]
        self.patch(node, metadata, {"unschedulable": True})

    def release(self, node: Node, history: History) -> None:
        self.patch(node, marks(None, history), {"unschedulable": None})

    def unmark(self, node: Node) -> None:
        self.patch(node, marks(None, None), {})

    def patch(self, node: Node, metadata: Dict[str, Any], spec: Dict[str, Any]) -> None:
        body = {"metadata": {**metadata, "resourceVersion": node.native["version"]}, "spec": spec}
        options = ("--type=merge", f"--field-manager={MANAGER}", f"--patch={to_text(body)}")
        try:
            self.kubectl("patch", "node", *options, "--", node.name)
        except ClusterError as error:
            if "(Conflict)" in str(error):
                raise Conflict(str(error)) from None
            raise

    def announce(self, node: Node, cordoned: bool, message: str) -> None:
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        subject = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.native["uid"]}
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "fabsweep-", "namespace": EVENT_NAMESPACE},
            "involvedObject": subject,
            "type": "Warning" if cordoned else "Normal",
            "reason": "FabsweepCordoned" if cordoned else "FabsweepReleased",
            "message": message[:EVENT_LENGTH],
            "source": {"component": MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self.kubectl("create", "--validate=false", "--filename=-", stdin=to_text(event))
