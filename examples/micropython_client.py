"""A microcontroller as a client: micropython micropython_client.py URL TOKEN. On a board, join the network first."""

import json
import socket
import sys


class Memory:
    """Plain HTTP, for a daemon on this machine or behind a gateway on a network that you trust."""

    def __init__(self, url, token):
        self.address, self.token = url.split("//")[1].rstrip("/"), token

    def call(self, operation, **fields):
        host, port = self.address.split(":")
        body = json.dumps(fields).encode()
        head = "POST /v1/{} HTTP/1.0\r\nHost: {}\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n"
        connection = socket.socket()
        try:
            connection.settimeout(10)
            connection.connect(socket.getaddrinfo(host, int(port))[0][-1])
            connection.write(head.format(operation, self.address, self.token, len(body)).encode() + body)
            while connection.readline().strip():
                pass
            answer = json.load(connection)
        finally:
            connection.close()
        if "detail" in answer:
            raise OSError(answer["detail"]["message"])
        return answer


memory = Memory(sys.argv[1], sys.argv[2])
memory.call("memory-write", content="The greenhouse is at 21 °C.", subject="Greenhouse", key="temperature")
# The budget bounds the answer, and so the memory that it takes.
print(memory.call("active-memory", prompt="How warm is the greenhouse?", budget_tokens=100)["block"])
