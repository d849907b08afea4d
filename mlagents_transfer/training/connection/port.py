"""Listens for the game on this machine alone. ML-Agents listens on every network interface, with no password."""

import contextlib
import ipaddress
import os
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import add_UnityToExternalProtoServicer_to_server
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityEnvironmentException, UnityWorkerInUseException
from mlagents_envs.rpc_communicator import RpcCommunicator, UnityToExternalServicerImplementation

from mlagents_transfer.errors import Refusal

LISTEN_ON, LOOPBACK = "MLAGENTS_TRANSFER_LISTEN", "localhost"  # an environment variable, and its default


def stated_address() -> str | None:
    return os.environ.get(LISTEN_ON, "").strip(" \"'[]") or None


def addresses() -> list[str]:
    """Returns where to listen, as gRPC writes it. Unity connects to `localhost`, which may mean either loopback."""
    stated = stated_address() or LOOPBACK
    try:
        named = [] if stated.lower() == LOOPBACK else [ipaddress.ip_address(stated)]
    except ValueError:
        raise Refusal(f"{LISTEN_ON} is '{stated}'. Give an IP address, such as 0.0.0.0 for all, or unset it.") from None
    every = named if any(each.is_unspecified for each in named) else dict.fromkeys([*_loopbacks(), *named])
    return [f"[{each}]" if each.version == 6 else str(each) for each in every]


def _loopbacks() -> Iterator[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    yield ipaddress.ip_address("127.0.0.1")
    with contextlib.suppress(OSError):  # Many containers have no IPv6.
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
        yield ipaddress.ip_address("::1")


class _Communicator(RpcCommunicator):
    def create_server(self) -> None:
        self.check_port(self.port)
        self.server, self.unity_to_external = grpc.server(ThreadPoolExecutor()), UnityToExternalServicerImplementation()
        add_UnityToExternalProtoServicer_to_server(self.unity_to_external, self.server)
        for address in addresses():
            try:
                self.server.add_insecure_port(f"{address}:{self.port}")
            except RuntimeError:
                if address.strip("[]") != stated_address():
                    raise UnityWorkerInUseException(self.worker_id) from None
                raise UnityEnvironmentException(
                    f"Nothing can listen on {address}:{self.port}. Set {LISTEN_ON} to an address of this machine."
                ) from None
        self.server.start()
        self.is_open = True


class LocalEnvironment(UnityEnvironment):
    @staticmethod
    def _get_communicator(worker_id: int, base_port: int, timeout_wait: int) -> RpcCommunicator:
        return _Communicator(worker_id, base_port, timeout_wait)
