"""Posts to a webhook. Its URL is a secret, so no part of it is ever printed or stored."""

import base64
import hashlib
import html
import http.client
import json
import os
import ssl
import threading
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any, Dict, List, Optional

from .cluster import from_text
from .errors import BadInput, ClusterError
from .judge import Document, Judge
from .news import News, recalled
from .options import Options
from .report import Report, printable

MOST_SECONDS = 15
MOST_LINES = 30


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with a GET, and call the lost message a success."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def request_for(url: str) -> urllib.request.Request:
    try:
        parts = urllib.parse.urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not all("!" <= each <= "~" for each in url):
        raise BadInput("--notify needs an http or https URL, in ASCII and with no spaces")
    account, _, host = parts.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "fabsweep-cordon"}
    if account:
        secret = base64.b64encode(urllib.parse.unquote_to_bytes(account))
        headers["Authorization"] = f"Basic {secret.decode()}"
    return urllib.request.Request(parts._replace(netloc=host).geturl(), headers=headers)


def trouble_in(error: object) -> str:
    """Describes an error without its own text, which may quote the URL."""
    if isinstance(error, urllib.error.HTTPError):
        return f"it answered with HTTP status {error.code}"
    if isinstance(error, urllib.error.URLError):
        return trouble_in(error.reason)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    return getattr(error, "strerror", None) or type(error).__name__


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def chat_text(report: Report, standing: Optional[Document], news: Optional[News]) -> str:
    title = "has no verdict"
    if report.verdict and standing:
        title = f"run {report.verdict['run']}: {standing['status']}"
    lines = [*report.errors, *(news.lines() if news else [])]
    lines += [f"{each.node}: {each.message}" for each in report.entries]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES} more"]
    text = "\n".join(map(printable, [f"fabsweep {title}", *lines, report.conclusion()]))
    return html.escape(text, quote=False)  # chat servers read <...> as links and mentions


class Webhook:
    def __init__(self, url: str, options: Options) -> None:
        self.request = request_for(url)
        self.timeout = min(options.timeout, MOST_SECONDS)
        self.state = Path(options.notify_state or f"{options.db}.notified")
        # A rehearsal must not use up the message of the real thing.
        self.key = digest(url, options.apply)

    def notify(self, report: Report, judge: Judge) -> None:
        posted = self.recall()
        told = recalled(posted.get(self.key, []))
        standing = None
        try:
            standing = judge.standing() if report.verdict else None
        except BadInput as error:
            report.fail(error)
        news = News(standing, told) if standing else None
        if report.exit_code or (news and (news.new or news.cleared)):
            more = {"standing": standing, "changes": news and news.to_json()}
            text = chat_text(report, standing, news)
            problem = self.post({"text": text, **report.to_json(), **more})
            if problem:
                report.fail(ClusterError(f"the webhook was not notified: {problem}"))
        # After a refusal or a failure, these findings are yet to be acted on.
        if news and report.exit_code == 0 and news.open != told:
            self.remember({**posted, self.key: [each.to_json() for each in news.open]}, report)

    def post(self, document: Dict[str, Any]) -> Optional[str]:
        """What went wrong, if anything."""
        body = json.dumps(document).encode()
        problems: List[Optional[str]] = [f"no answer in {self.timeout:g} s"]

        def send() -> None:
            try:
                urllib.request.build_opener(NoRedirects).open(self.request, body).close()
                problems.append(None)
            except (OSError, ValueError, http.client.HTTPException) as error:
                problems.append(trouble_in(error))

        # A socket's time-out bounds neither a name look-up nor an answer that trickles.
        sender = threading.Thread(target=send, daemon=True)
        sender.start()
        sender.join(self.timeout)
        return problems[-1]

    def recall(self) -> Document:
        try:
            document = from_text(self.state.read_text(errors="replace"))
        except FileNotFoundError:
            return {}
        except OSError:
            document = None
        return dict(document["posted"]) if is_state(document) else {}

    def remember(self, posted: Document, report: Report) -> None:
        draft = Path(f"{self.state}.{os.getpid()}")
        try:
            if self.state.exists() and not is_state(from_text(self.state.read_text("latin-1"))):
                raise OSError(0, "it holds something else")
            draft.write_text(json.dumps({"posted": posted}) + "\n")
            draft.replace(self.state)
        except OSError as error:
            report.warn(
                f"cannot write {self.state}: {error.strerror}; the same findings will be posted "
                "again, unless --notify-state names another file"
            )


def is_state(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("posted"), dict)
