"""gRPC over the same operations. memory.desc is memory.proto compiled, so that users need no compiler to serve it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_reflection.v1alpha import reflection, reflection_pb2

from scrubjay.api.home import Home
from scrubjay.api.spaces import MOST_CALLERS
from scrubjay.client.connection import request_too_large
from scrubjay.domain import limits
from scrubjay.domain.errors import Malformed, ScrubjayError, TooLarge, Unavailable
from scrubjay.domain.machine_zone import ZONE_HEADER
from scrubjay.serve.guard import bearer, bracketed
from scrubjay.serve.reporting import Metrics, logged_failure

_SERVICE = "scrubjay.v1.Memory"
# Every other call is the revision of its own name.
_OPERATIONS = {"Capture": "turn_end", "Remember": "memory_write", "RetrieveGraph": "graph", "GetMetrics": "status"}
_OPERATIONS |= {"Search": "search", "Get": "get"}
_STATUSES = {
    **dict.fromkeys((400, 422), grpc.StatusCode.INVALID_ARGUMENT),
    **dict.fromkeys((413, 429), grpc.StatusCode.RESOURCE_EXHAUSTED),
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.NOT_FOUND,
    409: grpc.StatusCode.FAILED_PRECONDITION,
    503: grpc.StatusCode.UNAVAILABLE,
}
_MOST_WAITING = 1024


def descriptors() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("memory.desc").read_bytes()).file:
        pool.Add(file)
    pool.AddSerializedFile(reflection_pb2.DESCRIPTOR.serialized_pb)
    return pool


def _answer(home: Home, metrics: Metrics, method: Any, request: Any, context: grpc.ServicerContext) -> Any:
    operation = _OPERATIONS.get(method.name, "revise")
    metadata = {key: str(value) for key, value in context.invocation_metadata()}
    try:
        with metrics.request("grpc", None, None):
            view = home.tokens.view(bearer(metadata.get("authorization", "")))
        with metrics.request("grpc", operation, view):
            if request.ByteSize() > home.most_bytes(view):
                raise request_too_large(home.most_bytes(view))
            try:
                fields = json_format.MessageToDict(request, preserving_proto_field_name=True)
            except (ValueError, json_format.Error):
                raise Malformed("invalid_request", "A number in it is not finite.") from None
            fields |= {"action": method.name.lower()} if operation == "revise" else {}
            # Its deadline may have passed while it waited for a thread.
            if not context.is_active():
                raise Unavailable("deadline_exceeded", "The deadline passed, and nothing was done.")
            response = home.call(operation, view, fields, zone=metadata.get(ZONE_HEADER))
            result = response.model_dump(mode="json", exclude_none=True, by_alias=False)
            answer = json_format.ParseDict(result, message_factory.GetMessageClass(method.output_type)(), True)
            if answer.ByteSize() > (limit := home.settings.grpc_max_response_bytes):
                raise TooLarge("response_too_large", f"The answer is over {limit:,} bytes. Ask for less.")
            return answer
    except ScrubjayError as error:
        failure = error
    except Exception:
        failure = logged_failure()
    context.set_trailing_metadata((("scrubjay-code", failure.code),))
    return context.abort(_STATUSES.get(failure.status, grpc.StatusCode.INTERNAL), failure.message)


def start(home: Home, metrics: Metrics) -> tuple[grpc.Server, str]:
    settings, pool = home.settings, descriptors()
    handlers: dict[str, Any] = {
        method.name: grpc.unary_unary_rpc_method_handler(
            partial(_answer, home, metrics, method),
            message_factory.GetMessageClass(method.input_type).FromString,
            lambda answer: answer.SerializeToString(),
        )
        for method in pool.FindServiceByName(_SERVICE).methods
    }
    # With SO_REUSEPORT, which is on by default, a second daemon would silently share the port.
    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", limits.REQUEST_BYTES)]
    server = grpc.server(
        ThreadPoolExecutor(2 * MOST_CALLERS, "scrubjay-grpc"), options=options, maximum_concurrent_rpcs=_MOST_WAITING
    )
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(_SERVICE, handlers)])
    reflection.enable_server_reflection([_SERVICE, reflection.SERVICE_NAME], server, pool)
    host = bracketed(settings.host)
    try:
        if settings.tls_cert and settings.tls_key:
            credentials = grpc.ssl_server_credentials([(settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())])
            port = server.add_secure_port(f"{host}:{settings.grpc_port}", credentials)
        else:
            port = server.add_insecure_port(f"{host}:{settings.grpc_port}")
    except RuntimeError:
        raise Unavailable("cannot_listen", f"Cannot listen for gRPC on {host}:{settings.grpc_port}.") from None
    server.start()
    return server, f"{host}:{port}"
