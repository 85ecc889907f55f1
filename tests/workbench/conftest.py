import http.client
import json
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import uvicorn

from acem_core.workbench.app import create_app
from acem_core.workbench.server import listen


@contextmanager
def _serving(folder, overrides=(), port=0):
    """A real server in this process, which saves importing torch again."""
    app = create_app(folder, overrides)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with listen(port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        address = listener.getsockname()
        thread.start()

        def send(path, body=None, headers=None):
            """A POST if there is a body. A header whose value is None is left out."""
            sent = {"x-acem": "1", "content-type": "application/json"} | (headers or {})
            connection = http.client.HTTPConnection(*address, timeout=60)
            connection.request(
                "GET" if body is None else "POST",
                path,
                json.dumps(body) if isinstance(body, dict) else body,
                {name: value for name, value in sent.items() if value is not None},
            )
            response = connection.getresponse()
            content = response.read()
            connection.close()
            is_json = response.headers["content-type"] == "application/json"
            parsed = json.loads(content) if is_json else content
            return SimpleNamespace(status=response.status, headers=response.headers, body=parsed)

        try:
            yield SimpleNamespace(url="http://{}:{}".format(*address), port=address[1], send=send)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serving():
    return _serving


@pytest.fixture
def server(marked_run):
    with _serving(marked_run.folder) as running:
        yield running
