"""Enough of the Hugging Face Hub, on 127.0.0.1, for the real client to stream from."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


def rows(label, count=3, field="text"):
    return "".join(json.dumps({"id": index, field: f"{label} {index}"}) + "\n" for index in range(count))


def configured(*configs):
    card = "".join(
        f"- config_name: {config}\n  data_files:\n"
        + "".join(f"  - split: {split}\n    path: {config}/{split}-*\n" for split in ("train", "test"))
        for config in configs
    )
    files = {f"{c}/{split}-0.jsonl": rows(f"{c} {split}") for c in configs for split in ("train", "test")}
    return {"README.md": f"---\nconfigs:\n{card}---\n", **files}


REPOSITORIES = {
    "Salesforce/wikitext": configured("wikitext-103-v1", "wikitext-2-raw-v1"),
    "org/many": configured("small", "large"),
    "org/plain": {"train-0.jsonl": rows("first"), "train-1.jsonl": rows("second")},
    "org/stories": {"test.jsonl": rows("story", field="body")},
    "org/flaky": {"train-0.jsonl": rows("first"), "train-1.jsonl": rows("broken")},
    "org/gated": {"README.md": "Terms", "train.jsonl": rows("secret")},
}
_ROUTE = re.compile(r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/(revision|tree|resolve|paths-info)/[^/]+/?(.*))?")


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=(), cut=False):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "X-Repo-Commit": COMMIT, **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:10] if cut else body)

    def do_GET(self):
        url = urlsplit(self.path)
        route = _ROUTE.fullmatch(unquote(url.path))
        if not route or route[1] not in REPOSITORIES:
            return self.reply(404, headers={"X-Error-Code": "RepoNotFound"})
        name, action, path = route.groups()
        files = REPOSITORIES[name]
        if action in (None, "revision"):
            return self.reply(200, {"id": name, "sha": COMMIT, "gated": name == "org/gated" and "auto"})
        if action == "tree":
            entries = [
                {"type": "file", "path": file, "size": len(content), "oid": COMMIT}
                for file, content in files.items()
                if file.startswith(f"{path}/" if path else "")
            ]
            folders = {entry["path"].rpartition("/")[0] for entry in entries} - {"", path}
            if "recursive=true" not in url.query.lower():
                entries = [entry for entry in entries if entry["path"].rpartition("/")[0] == path]
            entries += [{"type": "directory", "path": folder, "oid": COMMIT} for folder in sorted(folders)]
            if entries:
                return self.reply(200, entries)
        if name == "org/gated" and action == "resolve" and path != "README.md":
            return self.reply(401, headers={"X-Error-Code": "GatedRepo"})
        if action == "resolve" and path in files:
            data = files[path].encode()
            headers = {"ETag": f'"{hashlib.sha1(data).hexdigest()}"'}
            span = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            body = data[int(span[1]) : int(span[2] or len(data)) + 1] if span else data
            return self.reply(206 if span else 200, body, headers, cut=b"broken" in data)
        return self.reply(404, headers={"X-Error-Code": "EntryNotFound"})

    do_HEAD = do_GET
