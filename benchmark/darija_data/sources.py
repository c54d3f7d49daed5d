"""The source corpora: where each file is pinned, and how its rows are read."""

import csv
import json
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

WRITTEN = Path(__file__).parent / "written"


class Record(NamedTuple):
    position: str
    text: str
    label: str


@dataclass(frozen=True)
class Source:
    key: str
    """The first half of a row's id; the second is its position."""
    file: str
    """Its place in a sources folder."""
    url: str | None
    """None for a file inside the package."""
    sha256: str | None
    """None where the bytes are not stable; every row that is used is checked in any case."""
    read: Callable[[Path], Iterator[Record]]


def read_tsv(path: Path) -> list[dict[str, str]]:
    """A table of ours: tab-separated, with a header and no quoting."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def _read_csv(text: str, label: str, path: Path) -> Iterator[Record]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, row in enumerate(csv.DictReader(file), 1):
            yield Record(str(number), row[text], row[label])


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    with path.open(encoding="utf-8", newline="\n") as file:
        yield from ((str(number), line.rstrip("\r\n")) for number, line in enumerate(file, 1) if line.strip())


def _read_reviews(path: Path) -> Iterator[Record]:
    for number, line in _lines(path):
        row = json.loads(line)
        yield Record(number, row["text"], row["label"])


def _read_tweets(path: Path) -> Iterator[Record]:
    for number, line in _lines(path):
        text, label, _ = line.rsplit("\t", 2)
        yield Record(number, text, label)


def _read_articles(path: Path) -> Iterator[Record]:
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.match("Khaleej/*/*.txt") and (file := archive.extractfile(member)):
                yield Record(f"{name.parent.name}/{name.stem}", file.read().decode(), name.parent.name)


def _read_probe(path: Path) -> Iterator[Record]:
    for row in read_tsv(path):
        yield from (Record(f"{row['id']}-{column}", row[column], row["label"]) for column in ("arabic", "arabizi"))


_RAW = "https://raw.githubusercontent.com"
_OMCD = f"{_RAW}/kabilessefar/OMCD-Offensive-Moroccan-Comments-Dataset/43a1d23627045098ac76a5db56fe99ed8e36b930"
_DAROLD = f"{_RAW}/SaidIbenariba/AraHateSpeech_Detection_Twitter_Master2/e637b6f50296b5e0203d802dc558392599604fd0"
_DAROLD_FILE = "Moroccan_Darija_Offensive_Language_Detection_Dataset.csv"
_OSACT = f"{_RAW}/motazsaad/arabic-hatespeech-data/a6c43a82de517e904a76043216f60f6d83c83699/OSACT4"
_SANAD = "https://codeload.github.com/Safae26/arabic-documents-classification/tar.gz"


def _omcd(part: str, sha256: str) -> Source:
    read = partial(_read_csv, "comment", "off")
    return Source(f"omcd-{part}", f"omcd/{part}.csv", f"{_OMCD}/{part}.csv", sha256, read)


def _osact(part: str, sha256: str) -> Source:
    name = f"OSACT2020-sharedTask-{part}.txt"
    return Source(f"osact4-{part}", f"osact4/{name}", f"{_OSACT}/{name}", sha256, _read_tweets)


def _reviews(commit: str, **hashes: str) -> Iterator[Source]:
    folder = f"{_RAW}/prc1s/ARABIC-SENTIMENT-FRAMEWORK/{commit}/artifacts/data/processed/slsa"
    for part, sha256 in hashes.items():
        name = f"slsa_{part}.jsonl"
        key = f"reviews-{commit[:4]}-{part.removesuffix('_small')}"
        yield Source(key, f"hotels/{commit[:8]}/{name}", f"{folder}/{name}", sha256, _read_reviews)


SOURCES = {
    source.key: source
    for source in (
        _omcd("train", "aad7c33e3edd7d437770e7dbee35d16b9a3242cebfc2e98cdb8146aef64f9ade"),
        _omcd("test", "6a8530a0641b986140fe74f88de46485aa2f4ee04b9ea9d7cd504fa23cf19c0b"),
        Source(
            "darold",
            f"darold/{_DAROLD_FILE}",
            f"{_DAROLD}/datasets/{_DAROLD_FILE}",
            "e8f8a1598ce18a83df98241abc05cb05dd70e1dc28765c8b13586de37d51135b",
            partial(_read_csv, "text", "label"),
        ),
        *_reviews(
            "c066704eb2e412241272ee11e62ab83e7a1edbe9",
            train_small="4ce7ecd58b31f09e9a66c74734958bce7619392bd646c13a393f43a84b6b702d",
            dev="01d254db3abdb69a72e5773e046ce792edf8a50ed202f3938c8972f51ced10c3",
            test="37d25efe57b07c7409d9ff6d83ab61d31d5df9372809faf2968f794fcc48d848",
        ),
        *_reviews(
            "e5bc9755451cf027fb7de1cc3fd2929f354ac712",
            train_small="ae58120b2b984e8857a3c4e92a6ec304af8d3c99fed3eef557dc4c90b0a1177f",
            dev="eaee73aa15194364686cd329894d5a72d2b041d4d8b341327b5a8b8b4c335b39",
            test="334fba97263f2a7fc82e54b9fe0ab47eb192b7c348f96a3291337ed0e90e1911",
        ),
        *_reviews(
            "ea588393b5c585a62a613f277e28e89912c4ac20",
            train_small="f09147d13c87dd3a134967b6ea2700d717389a15443b8dd492e4590a3e385d5b",
            dev="f46341c65a7ea102b8e45cfd841d54ca36c0f0713f6d70368b7d20a794afb3d8",
            test="938c3b55b1e9df8e294ebc3ac0991e3a551d92b6cbf1c4e1009ffae8d8660644",
        ),
        *_reviews(
            "bbde7113f4ada90ca0a757a290ed89eff48a241b",
            train_small="24904a365dc1dbdd3ae4f00c751e67408f53a14d068ff74e43e929d5084269b2",
            dev="dd2395ca7614a312973a88d0c3eec03ecaed71454d40d38d5a96e0737e58a1a1",
            test="6435f240a3cc2133b344fdaa5b76cf30206f04eaac4b0ff61be1aee93f1f0529",
        ),
        _osact("train", "e0b0ea7435546790776dd5bf9a5ad00e6c908bc2c44b3314ca0859b31844dae5"),
        _osact("dev", "c36eeda3e017d8da890b2cd1e3158cfa5e7574f77e2fbcb0338fb46cf6bf626e"),
        Source(
            "sanad",
            "sanad/khaleej-sample.tar.gz",
            f"{_SANAD}/e78dc5e3e9bfb1f3bc467863108be9e32fa3220b",
            None,
            _read_articles,
        ),
        Source("probe", "probe.tsv", None, None, _read_probe),
    )
}
