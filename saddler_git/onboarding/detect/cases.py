"""Which files are the cases, and which judge suits their answers."""

import re
from dataclasses import dataclass

from saddler_git.config.cases import load_cases
from saddler_git.config.project import Project
from saddler_git.config.settings import CaseSettings, Harness, RunSettings, Settings
from saddler_git.config.settings_file import CONFIG_NAME
from saddler_git.model.cases import SPLITS, Case
from saddler_git.model.errors import UsageError
from saddler_git.model.text import counted
from saddler_git.onboarding.detect.folder import File, Folder, Guess, words
from saddler_git.rollouts.judges.text import as_text

Source = str | dict[str, str]
"""One path, or one for each split."""

_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".yaml", ".yml"}
_CASE_WORDS = {"cases", "eval", "evals", "golden", "dataset", "questions", "benchmark", "train"}
_SPLIT_NAMES = {
    "train": ("train",),
    "dev": ("dev", "val", "valid", "validation"),
    "test": ("test",),
}
_MAX_FILES, _MAX_BYTES = 30, 64 << 20
_NUMBER = re.compile(r"(?s:.*####\s*)?[-+]?[$€£]?\d[\d,]*(\.\d+)?%?")
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class DetectedCases:
    source: Guess[Source]
    cases: tuple[Case, ...] = ()

    @property
    def paths(self) -> list[str]:
        source = self.source.value
        return [source] if isinstance(source, str) else list(source.values())


def find_cases(folder: Folder) -> DetectedCases | None:
    """The first source that loads with inputs and answers, else one whose name suggests cases."""
    files = [
        file
        for file in folder.files
        if file.suffix.lower() in _SUFFIXES and not str(file).startswith(".")
    ]
    likely = sorted(files, key=lambda f: (not _has_case_word(f.name), not _has_case_word(f)))
    small = [file for file in likely if (folder.path / file).stat().st_size <= _MAX_BYTES]
    folders = {str(up) for file in folder.files for up in file.parents if up.name == "cases"}
    sources = [*sorted(folders)[:1], *(_with_splits(file, files) for file in small[:_MAX_FILES])]
    fallback = None
    for source in sources:
        found = read_cases(folder, source)
        if any(case.input is not None and case.expected is not None for case in found.cases):
            return found
        if _has_case_word(File(found.paths[0]).name) and not (fallback and fallback.cases):
            fallback = found if found.cases or not fallback else fallback
    return fallback


def read_cases(folder: Folder, source: Source) -> DetectedCases:
    given = {"source": source} if isinstance(source, str) else source
    train, dev, test = map(given.get, SPLITS)
    where = CaseSettings(given.get("source"), train, dev, test)
    settings = Settings(version=1, cases=where, harness=Harness(), run=RunSettings())
    root = folder.repository.root
    config = (folder.path / CONFIG_NAME).relative_to(root).as_posix()
    try:
        cases = load_cases(Project(root, config, root, settings))
    except UsageError as error:
        return DetectedCases(Guess(source, str(error), found=False))
    sizes = ", ".join(f"{len(cases.ids[split]):,} {split}" for split in SPLITS)
    every = tuple(cases.of(*SPLITS))
    return DetectedCases(Guess(source, f"{counted(len(every), 'case')}: {sizes}"), every)


def find_suite(folder: Folder) -> str | None:
    """A folder of evals that are written for pytest. Plain unit tests are not cases."""
    tests = (file for file in folder.files if re.fullmatch(r"test_.*\.py|.*_test\.py", file.name))
    places = (place for file in tests for place in (*reversed(file.parents), file))
    return next((str(place) for place in places if words(place.name) & {"eval", "evals"}), None)


def guess_judge(cases: tuple[Case, ...]) -> Guess[str]:
    answers = [as_text(case.expected).strip() for case in cases if case.expected is not None]
    if not cases:
        return Guess("exact", "the output must equal the case's answer")
    if len(answers) < len(cases):
        return Guess("rubric", "some cases have no answer, so a model scores")
    if all(map(_NUMBER.fullmatch, answers)):
        return Guess("number", "each answer is a number")
    if all(answer[:1] + answer[-1:] in ("{}", "[]") for answer in answers):
        return Guess("json", "each answer is JSON")
    if sum(len(answer) <= _LONGEST_LABEL for answer in answers) >= 0.9 * len(answers):
        return Guess("exact", "the answers are short")
    return Guess("rubric", "the answers are prose, so a model scores")


def _has_case_word(name: File | str) -> bool:
    return not _CASE_WORDS.isdisjoint(words(name))


def _with_splits(file: File, files: list[File]) -> Source:
    """The file with its sibling splits: `qa-train.csv` with `qa-val.csv` and `qa-test.csv`."""
    names = "|".join(name for names in _SPLIT_NAMES.values() for name in names)
    if not (parts := re.fullmatch(rf"(.*)(?<![a-z])(?:{names})(?![a-z])([^/]*)", str(file))):
        return str(file)
    found = {
        split: path
        for split, names in _SPLIT_NAMES.items()
        for path in (parts[1] + name + parts[2] for name in names)
        if File(path) in files
    }
    return found if "train" in found and len(found) > 1 else str(file)
