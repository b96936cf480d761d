"""Fetching a model into the Hugging Face cache.

The hub's own client starts each download from nothing, leaves the part behind if its process ends, and retries
aloud where there is no network. So only its addresses, credentials and cache layout are used here.
"""

import hashlib
import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants, get_hf_file_metadata, get_session, hf_hub_url, try_to_load_from_cache
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils import build_hf_headers

from foreloom.core.errors import FileError
from foreloom.core.notice import Notice
from foreloom.core.storage import replacing, writing

_TIMEOUT = 20.0
"""The seconds of silence after which a request fails."""
_PATIENCE, _PATIENCE_SHARE = 2.0, 0.1
"""A caller with a budget waits for the hub's first answer for these seconds, or this share of its time if longer."""
_MOST_FRUITLESS_TRIES = 3
_SHA256 = re.compile(r"[0-9a-f]{64}")


class _Download(threading.Thread):
    """A thread that fetches a model's files. It goes on after its caller stops waiting, and may end at any byte."""

    def __init__(self, source: str, revision: str, names: tuple[str, ...]) -> None:
        super().__init__(daemon=True, name="foreloom-download")
        self.source, self.revision, self.names = source, revision, names
        self.root = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=source, repo_type="model"))
        self._locks = self.root.parent / ".locks" / self.root.name
        """The folder of the locks that the hub's client takes too, one for each file's content."""
        self.began, self.answered = time.monotonic(), False
        self.received = self.size = 0
        """The bytes of the current file that are on disk, and its full length."""
        self.outcome: Path | Exception | None = None

    def run(self) -> None:
        try:
            commit = self.revision
            for name in self.names:
                commit = self._fetch(name, commit)
            if commit != self.revision:
                reference = self.root / "refs" / self.revision
                reference.parent.mkdir(parents=True, exist_ok=True)
                with replacing(reference) as scratch:
                    scratch.write_text(commit, encoding="ascii")
            self._remove_other_parts()
            self.outcome = self.root / "snapshots" / commit
        except Exception as error:  # The hub's client raises its transport's own errors too.
            self.outcome = error

    def _fetch(self, name: str, revision: str) -> str:
        """Put one file in its snapshot, and return the commit that the revision stands for."""
        found = get_hf_file_metadata(hf_hub_url(self.source, name, revision=revision), timeout=_TIMEOUT)
        self.answered = True
        commit, etag = found.commit_hash or "", found.etag or ""
        if not (found.size and re.fullmatch(r"\w+", commit) and re.fullmatch(r"[\w-]+", etag)):
            raise FileError(
                "not-a-hub",
                "{endpoint} does not answer as a model hub does; check HF_ENDPOINT or a proxy.",
                endpoint=constants.ENDPOINT,
            )
        blob, link = self.root / "blobs" / etag, self.root / "snapshots" / commit / name
        with writing(self.root):
            for folder in (blob.parent, link.parent, self._locks):
                folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._locks / f"{etag}.lock"):
            if link.exists():
                return commit
            if not blob.exists():
                self._complete(blob, hf_hub_url(self.source, name, revision=commit), found.size)
            try:
                link.symlink_to(os.path.relpath(blob, link.parent))
            except OSError:  # Windows lets few users make links, and the cache then holds the file itself.
                blob.replace(link)
        return commit

    def _complete(self, blob: Path, url: str, size: int) -> None:
        part = blob.with_suffix(".incomplete")
        for abandoned in blob.parent.glob(f"{blob.name}.*.incomplete"):  # The hub's client may write out of order.
            abandoned.unlink()
        part.touch()
        self.received, self.size = part.stat().st_size, size
        furthest = fruitless = 0
        while self.received < size:
            furthest = max(furthest, self.received)
            try:
                self._append(part, url)
            except Exception as error:
                fruitless = 0 if self.received > furthest else fruitless + 1
                if isinstance(error, FileError) or fruitless == _MOST_FRUITLESS_TRIES:
                    raise
                time.sleep(0.2 * fruitless)
        with part.open("rb") as file:
            intact = not _SHA256.fullmatch(blob.name) or hashlib.file_digest(file, "sha256").hexdigest() == blob.name
        if not intact or self.received != size:
            part.unlink()
            raise FileError(
                "damaged-download",
                "The download of {source!r} was damaged, and has been deleted; run this again.",
                source=self.source,
            )
        part.replace(blob)

    def _append(self, part: Path, url: str) -> None:
        """Add the rest of the file to the part, or raise an error once the connection ends."""
        headers = build_hf_headers() | {"Range": f"bytes={self.received}-", "Accept-Encoding": "identity"}
        with get_session().stream("GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True) as response:
            response.raise_for_status()
            if response.status_code != 206:  # A server that ignores the range sends the whole file.
                self.received = 0
                os.truncate(part, 0)
            with part.open("ab") as file:
                for chunk in response.iter_bytes():
                    with writing(part):
                        file.write(chunk)
                        file.flush()
                    self.received += len(chunk)
        if self.received < self.size:
            raise ConnectionError("The file ended early.")

    def _remove_other_parts(self) -> None:
        """Delete the parts of files that the hub has since replaced, unless a download is still writing them."""
        for part in (self.root / "blobs").glob("*.incomplete"):
            with suppress(OSError), FileLock(self._locks / f"{part.name.partition('.')[0]}.lock", timeout=0):
                part.unlink()


_downloads: dict[tuple[str, str], _Download] = {}
"""The latest download of each model and revision, which later fits join rather than wait for the hub again."""


def fetch(source: str, revision: str | None, names: tuple[str, ...], seconds: float | None) -> Path:
    """Return the cached folder of a model's files. Any that it lacks are fetched, for at most `seconds` if given."""
    revision = revision or "main"
    try:
        cached = [try_to_load_from_cache(source, name, revision=revision) for name in names]
    except ValueError:
        raise FileError(
            "unknown-source", "{source!r} is neither a folder nor a model's name on the hub; check it.", source=source
        ) from None
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    download = _downloads.get((source, revision))
    if download is None or not download.is_alive():
        download = _downloads[source, revision] = _Download(source, revision, names)
        download.start()
    if seconds is None:
        download.join()
    else:
        now = time.monotonic()
        download.join(min(seconds, download.began + max(_PATIENCE, _PATIENCE_SHARE * seconds) - now))
        if download.answered:
            download.join(now + seconds - time.monotonic())
    if isinstance(outcome := download.outcome, Path):
        return outcome
    raise outcome if isinstance(outcome, FileError) else _failure(download, outcome)


def _failure(download: _Download, error: Exception | None) -> FileError:
    """Return the error for a download that has no files to give. `error` is None if it is still running."""
    kind, local = type(error).__name__, Notice("local-copy", "name a local copy with `set=chronos2.source=FOLDER`")
    if download.answered:
        progress = f"{download.received / 1e6:,.0f} of {download.size / 1e6:,.0f} MB are kept, and "
        return FileError(
            "download-unfinished",
            "The files of {source!r} {cause}; {kept}each run fetches more. "
            "To finish, run `model=chronos2` with no budget, or {local}.",
            source=download.source,
            cause=f"stopped arriving ({kind})" if error else "did not arrive in time",
            kept=progress if download.size else "",
            local=local,
        )
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return FileError(
            "download-refused",
            "The files of {source!r} were refused by the hub (HTTP {status}); {fix}, or {local}.",
            source=download.source,
            status=status,
            fix="check the name and the revision" if status in (401, 403, 404) else "try again later",
            local=local,
        )
    return FileError(
        "hub-unreachable",
        "The files of {source!r} cannot be fetched, as {endpoint} is out of reach ({cause}); "
        "run `model=chronos2` once online, or {local}.",
        source=download.source,
        endpoint=constants.ENDPOINT,
        cause=kind if error else "no answer",
        local=local,
    )
