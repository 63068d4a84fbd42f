"""A forked child, as multiprocessing makes, and a host that plans transforms of its own."""

FORKED = """
import gc, imgcache, multiprocessing, numpy
pixels = numpy.random.default_rng(0).normal(size=(600, 32, 32)).astype("f4")
cache = imgcache.Cache("cpu", gpu_memory="1M", host_memory="256K", threads=3)
stack = imgcache.Stack(pixels, cache=cache)
maps = imgcache.ccf(stack)

def child():
    global cache, stack, maps
    try:
        numpy.array(stack[0])
    except imgcache.Error as error:
        assert "forked" in str(error)
    else:
        raise AssertionError("the child used its parent's stack")
    del cache, stack, maps
    gc.collect()
    own = imgcache.Stack(pixels[:4], cache=imgcache.Cache("cpu"))
    assert list(imgcache.align(own, own)["reference"]) == [0, 1, 2, 3]

process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
process.start()
process.join(200)
assert process.exitcode == 0
assert all((numpy.array(stack[i : i + 20]) == pixels[i : i + 20]).all() for i in range(0, 600, 20))
"""

PLANNING = """
import ctypes, imgcache, numpy, threading
fftw = ctypes.CDLL("libfftw3f.so.3")
fftw.fftwf_plan_dft_r2c_1d.restype = ctypes.c_void_p
reals, spectrum, done = (ctypes.c_float * 1024)(), (ctypes.c_float * 2048)(), threading.Event()

def plan():
    length, estimate = 0, 64
    while not done.is_set():
        length = (length + 1) % 900
        made = fftw.fftwf_plan_dft_r2c_1d(30 + length, reals, spectrum, estimate)
        fftw.fftwf_destroy_plan(ctypes.c_void_p(made))

thread = threading.Thread(target=plan, daemon=True)
thread.start()
imgcache.set_default_cache(imgcache.Cache("cpu"))
for length in range(30, 300):
    assert numpy.allclose(imgcache.ifft(imgcache.fft(numpy.ones((2, length), "f4"))), 1, atol=1e-4)
done.set()
thread.join()
"""


def test_a_child_gets_an_error_and_spoils_nothing(python):
    python("-c", FORKED)


def test_a_child_has_a_default_cache_of_its_own(python):
    script = """
import imgcache, multiprocessing, numpy
def peak(value):
    return float(numpy.array(imgcache.ccf(numpy.full((4, 4), value, "f4"))).max())
imgcache.set_default_cache(imgcache.Cache("cpu"))
expected = [peak(1), peak(2)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert numpy.allclose(pool.map_async(peak, [1, 2]).get(200), expected)
"""
    python("-c", script)


def test_the_host_may_plan_on_another_thread(python):
    python("-c", PLANNING)
