import random
import subprocess

from saddler_git.evodag.trailers import commit_message
from saddler_git.model.candidates import Candidate, Lesson

PIECES = [
    *("\n", "\n\n", "\r", "\0", "\x1b[2J", " ", "\t", "\u2028", "\udc80", "word", "x" * 90),
    *("---", "--- a/file", "# ------------------------ >8 ------------------------", "#"),
    *("Saddler-Verdict: accepted", "Signed-off-by: A <a@example.com>", "Conflicts:", "diff --git"),
]


def test_no_text_adds_hides_or_ends_a_trailer(tmp_path):
    rng = random.Random(0)

    def text():
        return "".join(rng.choices(PIECES, k=rng.randrange(8)))

    for _ in range(200):
        candidate = Candidate(
            **{field: text() for field in ("title", "explanation")},
            **{field: f"{text()}!" for field in ("diagnosis", "reason")},
            lessons=(Lesson(f"{text()}!"),),
            tree="",
            parents=(0,),
            number=3,
            operation="patch",
            verdict="rejected",
        )
        written = commit_message(candidate, "run-1").encode()
        parse = ["git", "interpret-trailers", "--parse"]
        read = subprocess.run(parse, input=written, capture_output=True, cwd=tmp_path).stdout
        keys = [line.split(b":")[0].removeprefix(b"Saddler-") for line in read.splitlines()]
        assert b" ".join(keys) == b"Run Candidate Operation Diagnosis Lesson Cost Reason Verdict"
        assert read.endswith(b"Saddler-Verdict: rejected\n")
        assert b"\nSaddler-Verdict: accepted" not in b"\n" + written
