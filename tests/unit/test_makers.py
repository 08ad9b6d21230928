"""What we believe of CUDA, NVML, HIP and mlx5, against the makers' own headers and libraries."""

from pathlib import Path

from conftest import ROOT, run

LIBRARIES = {
    "cu": "targets/*/lib/stubs/libcuda.so",
    "nvml": "targets/*/lib/stubs/libnvidia-ml.so",
    "hip": "lib/libamdhip64.so",
    "hsa": "lib/libhsa-runtime64.so.1",
    "mlx5": "lib/libmlx5.so.1",
}


def compile_check(makers, ours, program, **options):
    folders = [makers / "include", *makers.glob("targets/*/include"), makers / "hip/usr/include"]
    theirs = [word for folder in folders for word in ("-isystem", folder)]
    source = Path(__file__).with_name("makers.c")
    words = ("-D__HIP_PLATFORM_AMD__", f"-I{ours}", *theirs, "-o", program, source)
    return run("cc", *words, **options)


def test_constants_and_prototypes_agree_and_every_symbol_is_there(makers, tmp_path):
    compile_check(makers, ROOT / "src", tmp_path / "makers")
    calls = run(tmp_path / "makers").stdout.split()
    found = set()
    for prefix, pattern in LIBRARIES.items():
        symbols = run("nm", "-D", "--defined-only", "-j", next(makers.glob(pattern))).stdout
        found |= {name.partition("@")[0] for name in symbols.split() if name.startswith(prefix)}
    assert len(calls) > 20 and set(calls) <= found


def test_a_wrong_constant_or_prototype_would_be_refused(makers, tmp_path):
    text = (ROOT / "src/gpu/makers.h").read_text()
    text = text.replace("SYNC_MEMOPS, 6", "SYNC_MEMOPS, 7").replace(
        "Device, (int)", "Device, (long)"
    )
    (tmp_path / "gpu").mkdir()
    (tmp_path / "gpu/makers.h").write_text(text)
    errors = compile_check(makers, tmp_path, tmp_path / "makers", expect=1).stderr
    assert 'failed: "CU_POINTER_ATTRIBUTE_SYNC_MEMOPS"' in errors
    assert 'failed: "hipSetDevice"' in errors
