#!/usr/bin/env bash
# Tests the wheel as its users get it. It runs the examples on real models, in a
# Debian root that has only Python and a loopback network. This needs root,
# downloads about 1.5 GB, and takes some minutes.
#
# Usage: scripts/test-wheel.sh [--from-git]
#
# With --from-git, pip also builds the last commit from scratch, in a new venv.

source "$(dirname "$0")/common.sh"

((EUID == 0)) || die "this script needs root, for chroot"
is_debian_12 || die "the wheel suits the system that built it, and this script knows Debian 12"
work=$PWD/build/wheel-test
root=$work/root
pip=(.venv/bin/python -m pip --quiet --disable-pip-version-check)

prepare_tests
install_packages iproute2 mmdebstrap
install_python_packages scripts/model-requirements.txt
mkdir -p "$work"

if [[ ${1:-} == --from-git ]]; then
  step "Installing from Git"
  /usr/bin/python3 -m venv --clear "$work/from-git"
  "$work/from-git/bin/pip" install --quiet "git+file://$PWD"
  PATH=$work/from-git/bin python -I test/Python/Inputs/check_wheel.py installed
fi

step "Preparing the models and the root"
.venv/bin/python scripts/full_size_models.py build/models --prepare-only \
  --model minilm_int8 --model smollm2_int4
[[ -x $root/usr/bin/python3 ]] || mmdebstrap --quiet --variant=essential --include=python3,libstdc++6 bookworm "$root"
rm -rf "$root/venv" "$root/work"
mkdir "$root/work"
cp -r examples test/Python/Inputs/check_wheel.py build/dist/*.whl "$root/work"
cp -rL build/models/{minilm_int8,smollm2_int4} "$root/work"
for model in minilm_int8:Xenova/all-MiniLM-L6-v2 smollm2_int4:HuggingFaceTB/SmolLM2-135M-Instruct; do
  .venv/bin/hf download --quiet "${model#*:}" tokenizer.json --local-dir "$root/work/${model%:*}"
done
"${pip[@]}" download --dest "$work/wheels" -r scripts/wheel-requirements.txt

step "Testing"
chroot "$root" python3 -m venv --without-pip /venv
cp -rl "$work/wheels" "$root/work"
unshare --mount --net --pid --fork bash -ec '
  ip link set lo up
  mount -t proc proc "$0/proc"
  mount --rbind /dev "$0/dev"
  chroot "$0" env -i -C /work PATH=/venv/bin:/usr/bin HOME=/work bash -ec "
    PYTHONPATH=\$(echo wheels/pip-*.whl) python -m pip install --quiet --no-index --no-compile wheels/*.whl *.whl
    python check_wheel.py installed alone neighbours examples"' "$root"
