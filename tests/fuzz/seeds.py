"""Writes the fuzzers' first inputs into FOLDER/TARGET. Lists name the files that targets.cpp makes."""

import bz2
import gzip
import lzma
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

MRC_BITS = {0: 8, 1: 16, 2: 32, 6: 16, 12: 16, 101: 4}

STAR = """data_optics
loop_
_rlnOpticsGroup #1
_rlnImagePixelSize #2
_rlnImageSize #3
_rlnVoltage #4
_rlnSphericalAberration #5
_rlnAmplitudeContrast #6
_rlnCtfDataArePhaseFlipped #7
1 1.5 2 300 2.7 0.1 0
2 3 2 200 1.4 0.07 1

data_particles
loop_
_rlnClassNumber
_rlnImageName
_rlnOpticsGroup
_rlnDefocusU
_rlnDefocusV
_rlnDefocusAngle
_rlnPhaseShift
_rlnAnglePsi
_rlnOriginXAngst
_rlnOriginYAngst
_rlnParticleFigureOfMerit
1 000001@a.mrcs 1 12000 11000 30 0 -90 3 1.5 0.25
2 "2@b c.mrcs" 2 9000 9100 170 90 12.5 -6 0 0.5 # a comment
"""
OLD_STAR = """data_
loop_
_rlnImageName
_rlnDetectorPixelSize
_rlnMagnification
_rlnOriginX
1@inner.lst 5 25000 2
2@a.mrcs:mrcs 5 25000 -1
"""
MODEL_STAR = (
    "data_model_general\n_rlnPixelSize 2\ndata_model_classes\nloop_\n_rlnReferenceImage\n1@a.mrcs\nstop_\n"
)
LST = (
    "#LSX\n# a comment\n# 0\n"
    '0\ta.mrcs\t{"class":1,"score":0.5,"apix_x":1.5,"ctf_phase_flipped":true,"names":["a"],"list":[1,2.5],'
    '"xform.align2d":{"__class__":"Transform","matrix":"[0,1,0,2,-1,0,0,3,0,0,1,0]"}}\n'
    '3\tb c.mrcs\t{"ctf":{"__class__":"EMAN2Ctf","defocus":1.5,"dfdiff":0.25,"dfang":30,"bfactor":80,'
    '"ampcont":10,"voltage":200,"cs":2.7,"apix":2,"dsbg":0.01,"background":[4,5],"snr":[]}}\n'
)
OLD_LST = "#LST\n1 inner.lst a remark\n0 'b c.mrcs'\n"
CSV = "image,reference,alpha,tx,ty,mirror,score,status\n0,1,12.5,-1,2,1,0.5,ok\n1,-1,,,,,,blank\n"
JOINED_CSV = 'image,alpha,tx,ty,file,index\n0,1,2,3,a.mrcs,0\n0,4,5,6,a.mrcs,0\n5,7,8,9,"b c.mrcs",1\n'
PEAKS = "image,dx,dy,file,index,tiff_rows,checksum\n0,1.5,-2,a.mrcs,0,,12345\n1,0,3,b.tif,1,top,\n"
JSON = '[\n{"image": 0, "alpha": 1.5, "tx": 2, "ty": -3, "score": null, "file": "a.mrcs", "index": 1}\n]\n'
PYTHON_LST = "#LSX\n# a comment\n# 0\n0\ta.mrcs\t{'class': 1, 'good': True, 'list': (1, 2.5), 'name': None}\n"
BAD_STACKS = ("wide.mrcs", "bad.mrcs", "absent.mrcs", "input")


def mrc(order: str, mode: int, axes: tuple[int, ...] = (1, 2, 3), group: int = 0, extended: int = 0) -> bytes:
    nx, ny, nz = 3, 2, 4
    header = bytearray(1024 + extended)
    struct.pack_into(
        f"{order}10i6f3i", header, 0, nx, ny, nz, mode, 0, 0, 0, nx, ny, 2, 6, 4, 4, 90, 90, 90, *axes
    )
    struct.pack_into(f"{order}2i", header, 88, group, extended)
    struct.pack_into(f"{order}i", header, 108, 20140)
    header[208:216] = b"MAP " + (b"DD\0\0" if order == "<" else b"\x11\x11\0\0")
    return bytes(header) + bytes(range((nx * MRC_BITS[mode] + 7) // 8 * ny * nz))


def spider(order: str, nz: int, count: int) -> bytes:
    """A count of 0 gives a simple file, and not a stack."""
    nx, ny = 4, 2

    def header(fields: dict[int, float]) -> bytes:
        form = 3 if nz > 1 else 1
        words = {1: nz, 2: ny, 5: form, 12: nx, 13: 256 / nx, 15: 30, 22: 1024, 23: 4 * nx, 38: 1.5, **fields}
        return struct.pack(f"{order}256f", *(words.get(place, 0) for place in range(1, 257)))

    pixels = struct.pack(f"{order}{nx * ny * nz}f", *range(nx * ny * nz))
    if count == 0:
        return header({}) + pixels
    return header({24: 2, 26: count}) + b"".join(header({27: n + 1}) + pixels for n in range(count))


def cryosparc(pose: str, angles: int) -> bytes:
    columns = [("uid", "<u8"), ("blob/path", "|S8"), ("blob/idx", "<u4"), ("blob/shape", "<u4", (2,))]
    columns += [(name, "<f4") for name in "blob/psize_A blob/sign ctf/accel_kv ctf/cs_mm ctf/df1_A".split()]
    columns += [(f"{pose}/shift", "<f4", (2,)), (f"{pose}/pose", "<f4", (angles,))]
    header = f"{{'descr': {columns}, 'fortran_order': False, 'shape': (2,), }}\n".encode()
    numbers = [1.5, 1, 300, 2.7, 9000, 1, -2, *[0.5] * angles]
    rows = (struct.pack(f"<Q8s3I{len(numbers)}f", n, b">a.mrcs", n, 2, 2, *numbers) for n in range(2))
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + b"".join(rows)


def lzw(*codes: int) -> bytes:
    """Few enough that each has nine bits."""
    bits = "".join(f"{code:09b}" for code in (256, *codes, 257))
    return int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8), "big")


def as_saved(*texts: str) -> Iterator[bytes]:
    for text in texts:
        yield text.encode()
        yield ("A title\n\n" + text).replace("\n", "\r\n").encode("utf-8-sig")
        yield text.encode("utf-16")


def seeds() -> dict[str, list[bytes]]:
    return {
        "mrc": [
            *(mrc(order, mode) for order in "<>" for mode in MRC_BITS),
            mrc("<", 2, axes=(3, 1, 2), group=1),
            mrc(">", 1, group=401, extended=40),
            gzip.compress(mrc("<", 2), mtime=0),
            bz2.compress(mrc("<", 1)),
            lzma.compress(mrc("<", 0)),
        ],
        "spider": [spider(order, nz, count) for order in "<>" for nz in (1, 2) for count in (0, 2)],
        "star": [
            *as_saved(STAR, OLD_STAR, MODEL_STAR),
            *(f"{OLD_STAR}1@{name} 5 25000 0\n".encode() for name in BAD_STACKS),
        ],
        "lst": [*as_saved(LST, OLD_LST, PYTHON_LST), *(f"{LST}0\t{name}\n".encode() for name in BAD_STACKS)],
        "cs": [cryosparc("alignments2D", 1), cryosparc("alignments3D", 3)],
        # Their first bytes choose the layout: see decoders.cpp.
        "eer": [bytes([layout, 6, 10, 0, 0]) + bytes(length) for layout in range(6) for length in (12, 900)],
        "lzw": [
            bytes([layout, 0, 0]) + lzw(*[1, 2, 258, 260, 3, 259, 256] * runs)
            for layout in range(12)
            for runs in (1, 9)
        ],
        "defects": [b"# dust\n3 4 2 2\n-1 0 2 100\n", b'x;y;w;h\r\n"3",4,2.0,2 # dust', b"BadColumns 3 4"],
        "picks": [
            b"image,x,y,reference,alpha,score,rlnDefocusU,file,index,tiff_rows\n0,3.5,4,1,30,2,9e3,a.tif,0,top",
            b"image;alpha;tx;ty;mirror;micrograph;x;y;origin_x;my note\n0;1,5;2;3;1;2@a.mrcs;7;8;-1,5;'=1",
            b"rlnCoordinateX\trlnCoordinateY\n1\t2",
        ],
        "slice": [b"::2, 0, ..., -3:", b"4:0:-1, :, 1:None:3,", b"-1"],
        "tiff_description": [
            b"ImageJ=1.53\nimages=6\nchannels=2\nframes=3\nunit=\\u00B5m\nspacing=2.5\n",
            b'{"shape": [2, 3, 4, 5], "axes": "TZYX", "truncated": true}',
            b'<OME UUID="a"><Image><Pixels DimensionOrder="XYCZT" SizeC="2" SizeZ="1" SizeT="3" '
            b'PhysicalSizeX="2" PhysicalSizeXUnit="nm"><TiffData IFD="0" FirstT="1" PlaneCount="4"/>'
            b'<TiffData IFD="4" PlaneCount="2"><UUID>a</UUID></TiffData></Pixels></Image></OME>',
            b"Pixel spacing = 1.5\nimgcache: pages in each volume=3",
        ],
        "csv": [
            *as_saved(CSV, JOINED_CSV, CSV.replace(",", ";").replace(".", ","), CSV.replace(",", "\t")),
            *as_saved(PEAKS, JSON),
        ],
        "ctf": [
            b"E1.5 0.25 30 80 10 200 2.7 2 0.01 2,4,5 0",
            b"E0.8 0 0 0 -150 300 0.01 1 -1 0 0",
            b"O-2.1 20 1 0.1 0 0 0 0 300 2 1.2",
        ],
    }


def main(folder: Path) -> None:
    for target, inputs in seeds().items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / target / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
