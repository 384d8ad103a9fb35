# RUN: %python %s %t 0 40 cpu %chips
"""Random linalg and tensor programs against the reference: FOLDER FIRST_SEED END_SEED TARGET...

Several programs share a module, which runs on one of the CPU targets and on one of the chips, in
turn. Every bit must agree, except a NaN's. Each program that does not stays in FOLDER, with the
command that runs it.
"""

import collections
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "Inputs"))
from random_programs import Program, format_module

PROGRAMS_PER_MODULE = 8
MAX_REFUSED_SHARE = 0.02


def get_flags(target):
    if target in ("hip", "reference"):
        return [f"--device={target}"]
    return [f"--device={'cpu' if target.startswith('cpu') else 'emulator'}", f"--target={target}"]


def run(programs, path, target):
    inputs = [f"--input={values}" for program in programs for values in program.inputs.values()]
    command = ["qdq-run", str(path), "--print-limit=1000000", *inputs, *get_flags(target)]
    # A run that hangs fails like one that crashes.
    command = ["timeout", "--signal=KILL", "120", *command]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def read_outputs(done):
    return re.findall(r" = (.*)", re.sub(r"-?nan", "nan", done.stdout))


def judge(programs, path, targets):
    """Gives "agreed", "refused" or "failed", and for the last two the run to blame."""
    path.write_text(format_module(programs))
    reference = run(programs, path, "reference")
    expected = read_outputs(reference)
    if reference.returncode or len(expected) != sum(len(p.results) for p in programs):
        return "failed", reference
    verdict = "agreed", None
    for target in targets:
        done = run(programs, path, target)
        if done.returncode == 1 and re.search(r"\.mlir:\d+:\d+: error: .*in a kernel", done.stderr):
            verdict = "refused", done
        elif done.returncode or read_outputs(done) != expected:
            return "failed", done
    return verdict


def main(root, first, end, *targets):
    folder, seeds = Path(root), range(int(first), int(end))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    cpus = [target for target in targets if target.startswith("cpu")]
    chips = [target for target in targets if target not in cpus]
    counts = collections.Counter(agreed=0, refused=0, failed=0)
    for start in seeds[::PROGRAMS_PER_MODULE]:
        turn = start // PROGRAMS_PER_MODULE
        chosen = [kind[turn % len(kind)] for kind in (cpus, chips) if kind]
        programs = [Program(seed) for seed in range(start, start + PROGRAMS_PER_MODULE)]
        programs = [program for program in programs if program.seed in seeds]
        together, _ = judge(programs, folder / f"module-{start}.mlir", chosen)
        if together == "agreed":
            counts["agreed"] += len(programs)
            (folder / f"module-{start}.mlir").unlink()
            continue
        verdicts = []
        for program in programs:
            path = folder / f"{program.seed}.mlir"
            verdict, done = judge([program], path, chosen)
            verdicts.append(verdict)
            if verdict == "agreed":
                path.unlink()
                continue
            path.with_suffix(".sh").write_text(shlex.join(done.args) + ' "$@"\n')
            errors = re.findall(r"(?:error|ERROR|Assertion).*", done.stderr)
            reason = errors[0] if errors else f"exit status {done.returncode}"
            reason = reason if done.returncode else "the results differ"
            print(f"seed {program.seed}: {verdict} with {done.args[-1]}: {reason}", flush=True)
        counts.update(verdicts)
        if together not in verdicts:
            print(f"seeds from {start}: {together} only in one module", flush=True)
            counts[together] += 1
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return counts["failed"] > 0 or counts["refused"] > MAX_REFUSED_SHARE * len(seeds)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
