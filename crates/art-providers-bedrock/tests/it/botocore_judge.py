"""Checks requests against botocore's model of Bedrock and its signer. It makes no client, so it contacts nothing."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import botocore
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.loaders import Loader
from botocore.model import ServiceModel, Shape
from botocore.serialize import create_serializer
from botocore.validate import ParamValidator

SERVICE = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))


def broken_constraints(value: Any, shape: Shape, place: str) -> Iterator[str]:
    """What the model states but botocore's validator leaves to the server: enums, patterns and upper bounds."""
    rules = shape.metadata
    if "enum" in rules and value not in rules["enum"]:
        yield f"{place}: {value!r} is not among {rules['enum']}"
    if "pattern" in rules and not re.fullmatch(rules["pattern"], value):
        yield f"{place}: {value!r} does not match its pattern"
    if "max" in rules and (value if isinstance(value, int | float) else len(value)) > rules["max"]:
        yield f"{place} is above {rules['max']}"
    if shape.type_name == "list":
        for index, item in enumerate(value):
            yield from broken_constraints(item, shape.member, f"{place}.{index}")
    elif shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            yield from broken_constraints(member, shape.members[name], f"{place}.{name}")


def authorization(sent: dict[str, Any], path: str) -> str:
    headers = {"Content-Type": "application/json"}
    request = AWSRequest("POST", sent["root"] + path, headers, sent["body"].encode())
    request.context["timestamp"] = sent["headers"]["x-amz-date"]
    # `add_auth` does the same, but at the present time.
    signer = SigV4Auth(Credentials(*sent["credentials"]), SERVICE.signing_name, sent["region"])
    signer._modify_request_before_signing(request)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    signer._inject_signature_to_request(request, signature)
    return request.headers["Authorization"]


def faults(sent: dict[str, Any]) -> Iterator[str]:
    operation = SERVICE.operation_model("ConverseStream" if sent["path"].endswith("-stream") else "Converse")
    parameters = {"modelId": sent["model"], **json.loads(sent["body"])}
    report = ParamValidator().validate(parameters, operation.input_shape)
    if report.has_errors():
        yield report.generate_report()
        return
    yield from broken_constraints(parameters, operation.input_shape, "request")
    path = create_serializer(SERVICE.protocol).serialize_to_request(parameters, operation)["url_path"]
    if path != sent["path"]:
        yield f"the path is {sent['path']}, not {path}"
    if (theirs := authorization(sent, path)) != sent["headers"]["authorization"]:
        yield f"the signature is {sent['headers']['authorization']}, not {theirs}"


if __name__ == "__main__":
    requests = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    if found := sorted({f"{sent['model']}: {fault}" for sent in requests for fault in faults(sent)}):
        sys.exit("\n".join(found[:20]))
    print(f"{len(requests)} requests are valid for botocore {botocore.__version__}, which signs each alike")
