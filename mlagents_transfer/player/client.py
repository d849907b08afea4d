"""The client side of Unity's gRPC protocol."""

import time
from collections.abc import Callable

import grpc
from mlagents_envs.communicator_objects.command_pb2 import QUIT
from mlagents_envs.communicator_objects.unity_input_pb2 import UnityInputProto
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_output_pb2 import UnityOutputProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub

from mlagents_transfer.errors import Refusal
from mlagents_transfer.player.academy import Player
from mlagents_transfer.player.messages import greeting
from mlagents_transfer.player.schedules import Stop

OK, STOPPED = 200, 400
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # the trainer is on this machine, whatever http_proxy says
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]


def play(port: int, wait: float, make_academy: Callable[[int], Player], step_seconds: float = 0.0) -> None:
    """Plays until the trainer stops. `make_academy` gets the trainer's seed. Each step sleeps for `step_seconds`."""
    with grpc.insecure_channel(f"127.0.0.1:{port}", CHANNEL_OPTIONS) as channel:
        try:
            grpc.channel_ready_future(channel).result(timeout=wait)
        except grpc.FutureTimeoutError:
            raise Refusal(f"No trainer answered on port {port} in {wait:g} s. Start mlagents-learn first.") from None
        trainer = UnityToExternalProtoStub(channel)
        reply = _exchange(trainer, greeting())
        if reply is None:
            return
        academy = make_academy(reply.rl_initialization_input.seed)
        reply = _exchange(trainer, None)
        while reply is not None and reply.rl_input.command != QUIT:
            time.sleep(step_seconds)
            try:
                reply = _exchange(trainer, academy.answer(reply.rl_input))
            except Stop:
                _exchange(trainer, None, STOPPED)
                return


def _exchange(
    trainer: UnityToExternalProtoStub, output: UnityOutputProto | None, status: int = OK
) -> UnityInputProto | None:
    message = UnityMessageProto(unity_output=output)
    message.header.status = status
    try:
        reply = trainer.Exchange(message)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            raise Refusal("A message was larger than the trainer accepts. Use fewer --agents.") from None
        return None  # a stopping trainer may close its port before it sends its last reply
    return reply.unity_input if reply.header.status == OK else None
