"""How each service spells a reply, an error and the results of tool calls."""

import json
import uuid
from dataclasses import dataclass
from http import HTTPStatus

TOKENS_IN, TOKENS_OUT = 100, 20


@dataclass(frozen=True)
class Call:
    """The model calls a tool."""

    name: str
    arguments: dict


class Dialect:
    """Errors are OpenAI's unless a service has its own."""

    history = "messages"
    """The key under which a request holds the conversation."""

    def error(self, status):
        code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
        return {"error": {"message": _phrase(status), "type": "error", "code": code}}


class Messages(Dialect):
    def results(self, body):
        lists = (m["content"] for m in body["messages"] if isinstance(m["content"], list))
        blocks = (block for each in lists for block in each)
        return [block.get("content") for block in blocks if block["type"] == "tool_result"]

    def error(self, status):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": _phrase(status)}}

    def reply(self, request, parts):
        blocks = [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "tool_use", "id": _id(), "name": part.name, "input": part.arguments}
            for part in parts
        ]
        stop = {"stop_reason": "tool_use" if _calls(parts) else "end_turn", "stop_sequence": None}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        message = {"id": _id(), "type": "message", "role": "assistant", "model": request.model}
        if not request.body.get("stream"):
            whole = {**message, **stop, "content": blocks, "usage": usage}
            return "application/json", json.dumps(whole)
        opening = {**message, "content": [], "usage": usage | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events += [
                {"type": "content_block_start", "index": index, "content_block": block | empty},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        ending = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": TOKENS_OUT}}
        return _stream([*events, ending, {"type": "message_stop"}])


class Responses(Dialect):
    history = "input"

    def results(self, body):
        return [item["output"] for item in body["input"] if "output" in item]

    def reply(self, request, parts):
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        response = {"id": _id(), "usage": usage | {"total_tokens": TOKENS_IN + TOKENS_OUT}}
        return _stream(
            [
                {"type": "response.created", "response": {"id": response["id"]}},
                *({"type": "response.output_item.done", "item": self._item(p)} for p in parts),
                {"type": "response.completed", "response": response},
            ]
        )

    def _item(self, part):
        if isinstance(part, Call):
            return {"type": "function_call", "call_id": _id(), **_function(part)}
        content = [{"type": "output_text", "text": part}]
        return {"type": "message", "role": "assistant", "id": _id(), "content": content}


class Gemini(Dialect):
    history = "contents"

    def results(self, body):
        parts = (part for each in body["contents"] for part in each["parts"])
        return [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]

    def error(self, status):
        name = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        said = {"message": _phrase(status), "status": name.get(status, "INVALID_ARGUMENT")}
        return {"error": {"code": status, **said}}

    def reply(self, request, parts):
        said = [
            {"text": part}
            if isinstance(part, str)
            else {"functionCall": {"name": part.name, "args": part.arguments}}
            for part in parts
        ]
        whole = {
            "candidates": [{"content": {"role": "model", "parts": said}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": TOKENS_IN,
                "candidatesTokenCount": TOKENS_OUT,
                "totalTokenCount": TOKENS_IN + TOKENS_OUT,
            },
        }
        if "alt=sse" in request.path:
            return _stream([whole])
        return "application/json", json.dumps(whole)


class ChatCompletions(Dialect):
    def results(self, body):
        return [message["content"] for message in body["messages"] if message["role"] == "tool"]

    def reply(self, request, parts):
        calls = [
            {"index": index, "id": _id(), "type": "function", "function": _function(call)}
            for index, call in enumerate(_calls(parts))
        ]
        text = "".join(part for part in parts if isinstance(part, str))
        delta = {"role": "assistant", "content": text, "tool_calls": calls}
        end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
        reply = _id()
        kind, stream = _stream(
            [
                {"id": reply, "choices": [{"index": 0, "delta": delta}]},
                {"id": reply, "choices": [end], "usage": usage},
            ]
        )
        return kind, f"{stream}data: [DONE]\n\n"


def dialect_for(path):
    endings = {
        "/messages": Messages,
        "/responses": Responses,
        "generatecontent": Gemini,
        "/chat/completions": ChatCompletions,
    }
    path = path.partition("?")[0].lower()
    return next((kind() for ending, kind in endings.items() if path.endswith(ending)), None)


def _stream(events):
    named = ((f"event: {event['type']}\n" if "type" in event else "", event) for event in events)
    return "text/event-stream", "".join(f"{name}data: {json.dumps(e)}\n\n" for name, e in named)


def _calls(parts):
    return [part for part in parts if isinstance(part, Call)]


def _function(call):
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def _id():
    return f"id_{uuid.uuid4().hex}"


def _phrase(status):
    return "Overloaded" if status == 529 else HTTPStatus(status).phrase
