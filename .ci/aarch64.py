"""Generate 64-bit Arm code for every kernel that the tests have compiled.

numba's cache holds each kernel's LLVM bitcode, which must name nothing of x86.
"""

import os
import pickle
import re
import sys
from importlib import import_module
from pathlib import Path

import llvmlite.binding as llvm
import numba

TRIPLE = "aarch64-unknown-linux-gnu"
ROOT = Path(__file__).parents[1]


def kernels():
    """Yield the name and the cached files of each kernel."""
    for path in sorted((ROOT / "plor_ros").rglob("*.py")):
        names = re.findall(r"^@kernel\ndef (\w+)", path.read_text(encoding="utf-8"), re.MULTILINE)
        for name in names:
            module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
            folder = Path(getattr(module, name).stats.cache_path)
            python = "py{}{}".format(*sys.version_info)
            yield f"{module.__name__}.{name}", list(folder.glob(f"*.{name}-*.{python}.*.nbc"))


llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
machine = llvm.Target.from_triple(TRIPLE).create_target_machine("cortex-a72", reloc="pic", opt=1)
count = vectorised = 0
for name, files in kernels():
    if not files:
        sys.exit(f"{name} is not in {os.environ.get('NUMBA_CACHE_DIR')}: no test runs it")
    (_, _, (_, bitcode)), *_ = pickle.loads(files[0].read_bytes())
    # LLVM has already turned numba's reference counting into x86, so that becomes a plain call.
    text = str(llvm.parse_bitcode(bitcode)).replace(
        "llvm.x86.atomic.sub.cc.i64(ptr, i64, i32 immarg", "release(ptr, i64, i32"
    )
    text = text.replace("llvm.x86.atomic.sub.cc.i64", "release")
    if "llvm.x86" in text:
        sys.exit(f"{name} uses an x86 instruction")
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    count += 1
    vectorised += bool(re.search(r"\bv\d+\.(16b|8h|4s)\b", machine.emit_assembly(module)))
print(
    f"{count} kernels of numba {numba.__version__} compile for Arm, {vectorised} of them with NEON"
)
