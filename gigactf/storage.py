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
from functools import cache
from typing import IO, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from gigactf.errors import GigactfError, StoreError

PathLike = str | os.PathLike[str]

PARTIAL = ".gigactf-partial"
REMOTE = ("s3://", "http://", "https://")
RETRY_DELAYS = (0.1, 0.4, 1.6)  # seconds
RETRY_STATUSES = (408, 429, 500, 502, 503, 504)
REQUESTS = 16  # at once, where many small files are remote


def is_remote(path: str) -> bool:
    return path.startswith(REMOTE)


def locate(path: PathLike) -> str:
    """The path in a form that means the same in another process."""
    path = os.fspath(path)
    if not is_remote(path) and (scheme := re.match(r"\w{2,}://", path)):
        raise GigactfError(f"{scheme[0]} URLs are not supported; give a path, or an s3://, http:// or https:// URL")
    return path.rstrip("/") if is_remote(path) else os.path.abspath(path)


def public(text: str) -> str:
    """The text without the passwords and query strings of its URLs, which may hold credentials."""
    text = re.sub(r"(\b(?:s3|https?)://)[^/\s]*@", r"\1", text)
    return re.sub(r"(\b(?:s3|https?)://[^?\s]*)\?\S*?(?=:?(?:\s|$))", r"\1", text)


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
    return os.path.basename((urlsplit(path).path if is_remote(path) else os.path.normpath(path)).rstrip("/"))


def join(path: str, *names: str) -> str:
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
            entries = {entry.rstrip("/") for entry in _s3("ls", path, detail=False)}
            # A file lists itself, and so does a folder that was made in a web console.
            return sorted(entry.rsplit("/", 1)[-1] for entry in entries - {path.removeprefix("s3://").rstrip("/")})
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def stamp(path: str) -> str:
    """Text that changes when the file does."""
    status = _status(path)
    return f"{status.size} {status.version}"


def size_of(path: str) -> int:
    return _status(path).size


def open_file(path: str) -> IO[bytes]:
    """A seekable file; a remote one fetches only the ranges that are read."""
    return io.BufferedReader(_RemoteFile(path), 1 << 16) if is_remote(path) else open(path, "rb")


def read_bytes(path: str) -> bytes:
    if is_remote(path):
        return _get(path).body if _is_http(path) else _s3("cat_file", path)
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
            return _s3("cat_file", path, start=start, end=start + size)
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
            _s3("put_file", scratch, path)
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
            _s3("rm_file", path)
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
        info = _s3("info", path)
        return _Status(info["size"], str(info.get("ETag")), info["type"] == "directory")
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


def _s3(method: str, *arguments: Any, **options: Any) -> Any:
    """Call s3fs, which retries by itself. Every failure is an OSError."""
    urls = [url for url in arguments if is_remote(url)]
    if _is_http(urls[0]):
        raise OSError("over HTTP, files can only be read")
    if "@" in urlsplit(urls[0]).netloc:
        raise OSError("put S3 credentials in the environment or in ~/.aws, not in the URL")
    try:
        from s3fs import S3FileSystem
    except ImportError:
        raise StoreError(f"{public(urls[0])}: S3 needs the s3fs package; install it with 'pip install s3fs'") from None
    try:
        # Other processes write beside us, so a remembered listing would be wrong.
        return getattr(S3FileSystem(use_listings_cache=False), method)(*arguments, **options)
    except OSError:
        raise
    except Exception as error:  # botocore and aiohttp have their own kinds
        raise OSError(public(str(error)) or type(error).__name__) from None


class _Reply(NamedTuple):
    headers: Any
    body: bytes


def _get(url: str, span: tuple[int, int] | None = None, headers_only: bool = False) -> _Reply:
    """One GET, tried again if the connection drops. The URL is in none of its errors, since it may hold a secret."""
    import urllib3

    parts = urlsplit(url)
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
    headers = urllib3.make_headers(basic_auth=login, user_agent="gigactf")
    if span:
        headers["Range"] = f"bytes={span[0]}-{span[0] + span[1] - 1}"
    pool = _http_pool(parts.scheme, parts.hostname or "", os.getpid())
    target = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    for delay in (0, *RETRY_DELAYS):
        time.sleep(delay)
        try:
            response = pool.request("GET", target, headers=headers, preload_content=False, decode_content=False)
            try:
                if response.status not in RETRY_STATUSES:
                    return _accept(response, span, headers_only)
                problem = f"HTTP {response.status} {response.reason}"
            finally:
                response.close()  # drops the connection only if its body is unread
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            problem = re.sub(r"\?\S+", "", str(getattr(error, "reason", error)))
    raise OSError(f"the connection failed {len(RETRY_DELAYS) + 1} times: {problem}")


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
        "retries": urllib3.Retry(total=None, connect=0, read=0, other=0, redirect=5, respect_retry_after_header=False),
    }
    proxy = None if proxy_bypass(host) else getproxies().get(scheme)
    return urllib3.ProxyManager(proxy, **options) if proxy else urllib3.PoolManager(**options)


def _hide_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = re.sub(r"\?\S+", "", record.getMessage()), ()
    return True
