"""Files on a disk or at a URL. Paths are strings; a write appears whole or not at all."""

import errno
import io
import logging
import os
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from gigactf.errors import GigactfError, StoreError

PathLike = str | os.PathLike[str]

PARTIAL = ".gigactf-partial"
BUCKET_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs"}  # what fsspec needs for each scheme
SCHEMES = (*BUCKET_PACKAGES, "http", "https")
REMOTE = tuple(f"{scheme}://" for scheme in SCHEMES)
RETRY_DELAYS = (0.1, 0.4, 1.6)  # seconds
RETRY_STATUSES = (408, 429, 500, 502, 503, 504)
REDIRECT_STATUSES = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 5
MAX_RETRY_AFTER = 120  # seconds; a longer silence would look like a hang
REQUESTS = 16  # at once, where many small files are remote


def is_remote(path: str) -> bool:
    return path.startswith(REMOTE)


def locate(path: PathLike) -> str:
    """The path in a form that means the same in another process."""
    path = os.fspath(path)
    if not is_remote(path) and (scheme := re.match(r"\w{2,}://", path)):
        raise GigactfError(f"{scheme[0]} URLs are not supported; give a path, or one of {', '.join(REMOTE)}")
    return path.rstrip("/") if is_remote(path) else os.path.abspath(path)


def public(text: str) -> str:
    """The text without the passwords and query strings of its URLs, which may hold credentials."""
    start = rf"\b(?:{'|'.join(SCHEMES)})://"
    text = re.sub(rf"({start})[^/\s]*@", r"\1", text)
    return re.sub(rf"({start}[^?\s]*)\?\S*?(?=:?(?:\s|$))", r"\1", text)


def failure(path: str, action: str, error: OSError) -> StoreError:
    """What the system or a server said, as one line with the next step."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        advice = "make room, and run the command again"
    elif isinstance(error, PermissionError) or error.errno == errno.EROFS:
        advice = "get access to it, or use another place"
    else:
        advice = "check the place, and run the command again"
    cause = " ".join(str(error.strerror or error).split())
    return StoreError(public(f"{path}: cannot {action} ({cause}); {advice}"))


@contextmanager
def trying(path: str, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(path, action, error) from None


def for_each(function: Callable[[Any], Any], values: Sequence[Any], remote: bool) -> list[Any]:
    """Map a function that uses a few small files. For remote ones the time goes to waiting, so the calls overlap."""
    if not remote:
        return [function(value) for value in values]
    first = [function(value) for value in values[:1]]  # alone, since it imports libraries and logs in
    with ThreadPoolExecutor(REQUESTS) as pool:
        return first + list(pool.map(function, values[1:]))


def name_of(path: str) -> str:
    # A bucket's key is no URL: "#" is a letter like any other there.
    return os.path.basename((urlsplit(path).path if _is_http(path) else os.path.normpath(path)).rstrip("/"))


def join(path: str, *names: str) -> str:
    if _is_http(path):  # a signed query stays at the end
        folder, mark, query = path.partition("?")
        return "/".join([folder.rstrip("/"), *names]) + mark + query
    return "/".join([path, *names]) if is_remote(path) else os.path.join(path, *names)


def exists(path: str) -> bool:
    if not is_remote(path):
        return os.path.exists(path)
    try:
        _status(path)
    except FileNotFoundError:
        return False
    return True


def is_folder(path: str) -> bool:
    if not is_remote(path):
        return os.path.isdir(path)
    try:
        return not _is_http(path) and _status(path).is_folder
    except FileNotFoundError:
        return False


def list_folder(path: str) -> list[str]:
    """The sorted names in a folder; none if it does not exist."""
    try:
        if is_remote(path):
            entries = {entry.rstrip("/") for entry in _bucket("ls", path, detail=False)}
            # A file lists itself, and so does a folder that was made in a web console.
            return sorted(entry.rsplit("/", 1)[-1] for entry in entries - {path.partition("://")[2].rstrip("/")})
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def stamp(path: str) -> str:
    """Text that changes when the file does."""
    forget_redirect(path)
    status = _status(path)
    return f"{status.size} {status.version}"


def forget_redirect(path: str) -> None:
    """Ask the URL itself next time: it may lead to another file by now."""
    if _is_http(path):
        _route(path).target = path


def size_of(path: str) -> int:
    return _status(path).size


def open_file(path: str) -> IO[bytes]:
    """A seekable file; a remote one fetches only the ranges that are read."""
    return io.BufferedReader(_RemoteFile(path), 1 << 16) if is_remote(path) else open(path, "rb")


def read_bytes(path: str) -> bytes:
    forget_redirect(path)
    if is_remote(path):
        return _get(path).body if _is_http(path) else _bucket("cat_file", path)
    with open(path, "rb") as file:
        return file.read()


def read_range(path: str, start: int, size: int) -> bytes:
    """Up to `size` bytes from `start`; safe from any thread."""
    if size <= 0:
        return b""
    if _is_http(path):
        return _get(path, (start, size)).body
    if is_remote(path):
        try:
            return _bucket("cat_file", path, start=start, end=start + size)
        except OSError as error:
            if error.errno == errno.EINVAL and start >= size_of(path):  # S3 refuses a range past the end
                return b""
            raise
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(size)


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Give a local scratch path, and move what was written there to `path` if all went well."""
    folder = tempfile.gettempdir() if is_remote(path) else os.path.dirname(os.path.abspath(path))
    scratch = os.path.join(folder, f".{uuid.uuid4().hex}{PARTIAL}{os.path.splitext(path)[1]}")
    try:
        os.makedirs(folder, exist_ok=True)
        yield scratch
        if is_remote(path):
            _bucket("put_file", scratch, path)
        else:
            os.replace(scratch, path)
    except OSError as error:
        raise failure(path, "write it", error) from None
    finally:
        with suppress(OSError):
            os.remove(scratch)


def write_bytes(path: str, *parts: bytes) -> None:
    with replacing(path) as scratch, open(scratch, "wb") as file:
        file.writelines(parts)


def remove(path: str) -> None:
    """Delete one file, if it is there."""
    with trying(path, "delete it"), suppress(FileNotFoundError):
        if is_remote(path):
            _bucket("rm_file", path)
        else:
            os.remove(path)


class _Status(NamedTuple):
    size: int
    version: str
    is_folder: bool = False


def _status(path: str) -> _Status:
    if not is_remote(path):
        status = os.stat(path)
        return _Status(status.st_size, str(status.st_mtime_ns))
    if not _is_http(path):
        info = _bucket("info", path)
        return _Status(info["size"], str(info.get("ETag", info.get("etag"))), info["type"] == "directory")
    headers = _get(path, (0, 1), headers_only=True).headers  # a signed URL allows GET but not HEAD
    size = headers.get("Content-Range", headers.get("Content-Length", "")).rsplit("/", 1)[-1]
    if not size.isdigit():
        raise OSError("the server does not tell the file's size; download it")
    return _Status(int(size), f"{headers.get('ETag')} {headers.get('Last-Modified')}")


class _RemoteFile(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self._path, self._size, self._position = path, size_of(path), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        data = read_range(self._path, self._position, min(len(buffer), self._size - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _is_http(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def _bucket(method: str, *arguments: Any, **options: Any) -> Any:
    """Call fsspec, whose file systems retry by themselves. Every failure is an OSError."""
    import fsspec

    url = next(url for url in arguments if is_remote(url))
    if _is_http(url):
        raise OSError("over HTTP, files can only be read")
    scheme, _, place = url.partition("://")
    if "@" in place.partition("/")[0]:
        raise OSError("put credentials in the environment or in the cloud's own settings, not in the URL")

    def call(**settings: Any) -> Any:
        # Other processes write beside us, so a remembered listing would be wrong.
        return getattr(fsspec.filesystem(scheme, use_listings_cache=False, **settings), method)(*arguments, **options)

    try:
        return _signed_or_not(call) if scheme == "s3" else call()
    except ImportError:
        package = BUCKET_PACKAGES[scheme]
        raise StoreError(f"{public(url)}: {scheme}:// needs {package}; run 'pip install {package}'") from None
    except OSError:
        raise
    except Exception as error:  # each cloud's library has its own kinds
        raise OSError(public(str(error)) or type(error).__name__) from None


def _signed_or_not(call: Callable[..., Any]) -> Any:
    """A public S3 bucket needs no credentials, but s3fs asks unsigned only when told to."""
    from botocore.exceptions import NoCredentialsError

    reason = "AWS_NO_SIGN_REQUEST is set"
    if os.environ.get("AWS_NO_SIGN_REQUEST", "").lower() not in ("yes", "true", "on", "1"):  # as GDAL reads it
        with suppress(NoCredentialsError):
            return call()
        reason = "no AWS credentials were found"
    try:
        return call(anon=True)
    except PermissionError:
        raise PermissionError(f"the bucket refuses an unsigned request, and {reason}") from None


class _Reply(NamedTuple):
    headers: Any
    body: bytes


@dataclass
class _Route:
    target: str  # where the URL's redirects last led


@lru_cache(maxsize=1024)
def _route(url: str) -> _Route:
    return _Route(url)


def _get(url: str, span: tuple[int, int] | None = None, headers_only: bool = False) -> _Reply:
    """One GET, tried again if the connection drops. The URL is in none of its errors, since it may hold a secret."""
    import urllib3

    wait = 0.0
    for delay in (0, *RETRY_DELAYS):
        time.sleep(max(delay, wait))
        try:
            with _follow(url, span) as response:
                if response.status not in RETRY_STATUSES:
                    return _accept(response, span, headers_only)
                problem, wait = (
                    f"HTTP {response.status} {response.reason}",
                    urllib3.Retry().get_retry_after(response) or 0,
                )
        except urllib3.exceptions.HTTPError as error:
            problem, wait = re.sub(r"\?\S+", "", str(getattr(error, "reason", error))), 0
            forget_redirect(url)  # the mirror may be gone
        if wait > MAX_RETRY_AFTER:
            raise OSError(f"the server answers {problem}, and asks to try again in {wait:.0f} s")
    raise OSError(f"the connection failed {len(RETRY_DELAYS) + 1} times: {problem}")


@contextmanager
def _follow(url: str, span: tuple[int, int] | None) -> Iterator[Any]:
    """The response at the end of a URL's redirects, which later requests skip."""
    route = _route(url)
    target = route.target
    is_remembered = target != url
    for _ in range(MAX_REDIRECTS + 2):
        response = _request(target, url, span)
        try:
            if response.status in REDIRECT_STATUSES:
                target = urljoin(target, response.headers.get("Location", ""))
            elif is_remembered and response.status in (400, 401, 403, 404, 410):  # signed links expire
                target, is_remembered = url, False
            else:
                route.target = target
                yield response
                return
        finally:
            response.close()  # drops the connection only if its body is unread
            response.release_conn()
    raise OSError("the server redirects without end")


def _request(target: str, origin: str, span: tuple[int, int] | None) -> Any:
    import urllib3

    address, parts, home = _split_login(target)[0], urlsplit(target), urlsplit(_split_login(origin)[0])
    # A password goes only to the server that it was given for, or to that server's HTTPS.
    is_home = urlsplit(address).netloc == home.netloc and parts.scheme in (home.scheme, "https")
    headers = urllib3.make_headers(basic_auth=_split_login(origin if is_home else target)[1], user_agent="gigactf")
    if span:
        headers["Range"] = f"bytes={span[0]}-{span[0] + span[1] - 1}"
    pool = _http_pool(parts.scheme, parts.hostname or "", os.getpid())
    return pool.request("GET", address, headers=headers, preload_content=False, decode_content=False, redirect=False)


def _split_login(url: str) -> tuple[str, str | None]:
    """The URL without its login, and that as "user:password"."""
    parts = urlsplit(url)
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login


def _accept(response: Any, span: tuple[int, int] | None, headers_only: bool) -> _Reply:
    if response.status in (404, 410):
        raise FileNotFoundError("no such file")
    if response.status == 416 or (response.status == 200 and headers_only):  # 416: the range lies past the end
        return _Reply(response.headers, b"")
    if response.status not in (200, 206):
        raise OSError(f"the server answers HTTP {response.status} {response.reason}")
    # Checked before the body is read, which would be the whole file.
    if span and not response.headers.get("Content-Range", "").startswith(f"bytes {span[0]}-"):
        raise OSError("the server ignores range requests; download the file, or use a server that supports them")
    return _Reply(response.headers, response.read())


@cache
def _http_pool(scheme: str, host: str, process: int) -> Any:
    """Open connections to one host, which a forked process must not share."""
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    for logger in ("urllib3.connectionpool", "urllib3.poolmanager", "urllib3.util.retry"):
        logging.getLogger(logger).addFilter(_hide_queries)
    options: dict[str, Any] = {
        "maxsize": 64,
        "timeout": urllib3.Timeout(connect=10, read=30),
        "retries": False,
    }
    proxy = None if proxy_bypass(host) else getproxies().get(scheme)
    if not proxy:
        return urllib3.PoolManager(**options)
    address, login = _split_login(proxy if "://" in proxy else f"http://{proxy}")
    return urllib3.ProxyManager(address, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), **options)


def _hide_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
    return True
