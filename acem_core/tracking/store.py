"""Reaching the MLflow store, without telemetry and without leaking its credentials."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from acem_core.errors import AcemError

DEFAULT_URI = "sqlite:///mlflow.db"
_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # The run's address, which MLflow would print, can hold a password.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default MLflow retries a dead server for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
}


def import_mlflow() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("alembic").setLevel(logging.WARNING)
    logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)
    return mlflow


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI


def database(uri: str) -> Path | None:
    """The file of a SQLite store."""
    if not uri.startswith("sqlite:///"):
        return None
    return Path(uri.removeprefix("sqlite:///").partition("?")[0]).resolve()


def redact(text: str) -> str:
    """Without the tracking URI's user name, password and query."""
    uri = tracking_uri()
    credentials = uri.partition("://")[2].rpartition("@")[0]
    password = credentials.partition(":")[2]
    secrets = {credentials, password, unquote(password), uri.partition("?")[2]} - {""}
    if database(uri) is None:
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def how_to_view() -> str:
    uri = tracking_uri()
    if uri == DEFAULT_URI:
        return "mlflow ui"
    return f"mlflow ui --backend-store-uri {uri}" if database(uri) else f"open {redact(uri)}"


@contextmanager
def reaching(advice: str) -> Iterator[None]:
    """Turn whatever MLflow or its drivers raise into a message that is safe to show."""
    try:
        yield
    except AcemError:
        raise
    except Exception as error:
        cause = redact(str(error)).partition("\n")[0][:300]
        raise AcemError(f"MLflow at {redact(tracking_uri())} failed: {cause}\n{advice}") from None


def connect(experiment: str) -> tuple[Any, str]:
    """A client and the experiment's id."""
    mlflow, uri = import_mlflow(), tracking_uri()
    file = database(uri)
    # Two runs that both find no database would both start to create it.
    with FileLock(f"{file}.lock") if file else nullcontext():
        client = mlflow.MlflowClient(f"sqlite:///{file}" if file and "?" not in uri else uri)
        if (found := client.get_experiment_by_name(experiment)) is not None:
            return client, found.experiment_id
        try:
            # Beside the database, not under whichever folder the first run started in.
            location = (file.parent / "mlruns").as_uri() if file else None
            return client, client.create_experiment(experiment, location)
        except mlflow.MlflowException:
            if (found := client.get_experiment_by_name(experiment)) is None:
                raise
            return client, found.experiment_id


def is_local(artifact_uri: str) -> bool:
    """Whether artifacts stay on this machine. A server on loopback may well be a tunnel."""
    scheme = urlsplit(artifact_uri).scheme
    return database(tracking_uri()) is not None and (scheme == "file" or len(scheme) <= 1)


def download(uri: str) -> Path:
    """A local folder with the artifacts at an MLflow URI."""
    mlflow = import_mlflow()
    with reaching("Check the model's URI and MLFLOW_TRACKING_URI."):
        return Path(mlflow.artifacts.download_artifacts(uri, tracking_uri=tracking_uri()))
