"""Apps, registered processes, chains, functions as steps, and kernels."""

import re
from pathlib import Path

import clarmor
import numpy as np
import pytest
from scipy import ndimage
from support import COILS, ROOT, SHAPE, Scan, centred_fft, command, error, fourier_matrix, noise, spokes

AFFINE = np.diag([2.0, 3, 4, 1])


def test_fft_is_centred_and_unitary_along_the_axes_asked_for() -> None:
    coils = noise(COILS, *SHAPE)
    assert error(clarmor.fft(coils, (-2, -1)), centred_fft(coils)) < 1e-6
    assert error(clarmor.ifft(coils.astype(complex), "y,x"), centred_fft(coils, inverse=True)) < 1e-6
    turned = clarmor.fft(clarmor.Data(coils.T, "x,y,coil"))
    assert turned.axes == ("x", "y", "coil") and error(turned, centred_fft(coils).T) < 1e-6
    with pytest.raises(ValueError, match="no axis coil among z,y,x"):
        clarmor.fft(coils, "coil,y,x")


def test_nufft_is_the_sum_that_defines_it() -> None:
    traj, coils, samples = spokes(), noise(COILS, *SHAPE), noise(COILS, 32, 64)
    matrix = fourier_matrix(traj)
    forward = clarmor.nufft(coils, traj)
    assert forward.axes == ("coil", "shot", "sample")
    assert error(forward, (coils.reshape(COILS, -1) @ matrix.T).reshape(samples.shape)) < 2e-4
    back = clarmor.nufft_adjoint(samples, traj[..., 0] + 1j * traj[..., 1], SHAPE)
    assert error(back, (samples.reshape(COILS, -1) @ matrix.conj()).reshape(coils.shape)) < 2e-4


def test_data_stays_on_the_device_until_it_is_dropped() -> None:
    array = noise(COILS, *SHAPE)
    expected = np.linalg.norm(centred_fft(array, inverse=True), axis=0)
    with clarmor.ClApp() as app:
        kspace = app.add(array, "coil,y,x")
        array[:] = 0
        steps = clarmor.chain("ifft", "rss")
        steps(kspace)
        before = app.usage()
        image = steps(kspace)
        after = app.usage()
        assert isinstance(image, clarmor.DeviceData) and image.sizes == {"y": 48, "x": 40}
        assert after.launches > before.launches
        assert (after.uploaded_bytes, after.builds) == (before.uploaded_bytes, before.builds)
        assert error(image, expected) < 1e-6
        del kspace, steps
        assert app.usage().bytes_in_use < array.nbytes
    with pytest.raises(clarmor.Error, match="closed"):
        image.get()


def test_a_result_never_shares_memory_with_an_input(scan: Scan) -> None:
    kspace = clarmor.Data(scan.kspace, "coil,y,x").with_parts(maps=scan.maps)
    for result in [clarmor.chain()(kspace), clarmor.shared_app().add(kspace).get()]:
        assert np.array_equal(result, kspace) and np.array_equal(result.parts["maps"], scan.maps)
        assert not np.shares_memory(result, kspace) and not np.shares_memory(result.parts["maps"], scan.maps)


def test_every_process_of_the_command_line_is_there() -> None:
    listed = set(re.findall(r"^[\w-]+", command("processes").stdout, re.MULTILINE))
    signatures = clarmor.processes()
    assert len(signatures) > 40 and signatures.keys() <= listed
    for name, signature in signatures.items():
        defaults = {parameter.name: parameter.default for parameter in signature.parameters}
        if not any(parameter.required for parameter in signature.parameters) and name != "resample":
            assert name in repr(clarmor.process(name, **defaults))
    with pytest.raises(ValueError, match="did you mean `sigma`"):
        clarmor.process("gaussian", sigm=2)


def test_parameters_and_further_inputs_are_python_values() -> None:
    image, other = noise(*SHAPE).real.copy(), noise(*SHAPE, seed=1)
    expected = ndimage.gaussian_filter(image, (2, 1.5)) * (1 - 2j) * other.conj()
    steps = clarmor.chain(
        clarmor.process("gaussian", sigma=(1.5, 2, 0)),
        clarmor.process("scalar_multiply", factor=1 - 2j),
        clarmor.process("multiply", other=other, conjugate=True),
    )
    assert error(clarmor.process("multiply")(other, other), other * other) < 1e-6
    other[:] = 0
    assert error(steps(image), expected) < 1e-5 and error(steps(2 * image), 2 * expected) < 1e-5


def test_the_stages_chain_to_what_recon_gives(scan: Scan) -> None:
    kspace = clarmor.Data(scan.kspace, "coil,y,x").with_parts(maps=scan.maps)
    stages = clarmor.chain("survey", "prepare", "sense", "image-grid")
    assert np.array_equal(stages(kspace), clarmor.recon(kspace))


def test_plugins_and_pipelines_are_processes() -> None:
    image = noise(*SHAPE).real
    np.save("in.npy", image)
    plugins, sharpen = ROOT / "examples/plugins", ROOT / "examples/pipelines/sharpen.toml"
    command("run", "in.npy", "-o", "dark.npy", "vignette:strength=0.8", "--plugins", plugins)
    command("run", "in.npy", "-o", "sharp.npy", "--pipeline", sharpen, "--set", "sigma=2")
    clarmor.load_plugins(plugins)
    assert np.array_equal(clarmor.process("vignette", strength=0.8)(image), np.load("dark.npy"))
    assert np.array_equal(clarmor.pipeline(sharpen, sigma=2)(image), np.load("sharp.npy"))
    with pytest.raises(ValueError, match="holds no plugin.toml"):
        clarmor.load_plugins(Path())
    assert "vignette" in clarmor.processes()


def test_a_function_is_a_step_and_may_call_clarmor() -> None:
    coils = clarmor.Data(noise(COILS, *SHAPE), "coil,y,x", affine=AFFINE)

    def zero_first_coil(kspace: np.ndarray) -> np.ndarray:
        kspace[0] = 0
        return np.asarray(clarmor.ifft(kspace, "y,x"), complex)

    result = clarmor.process("fft").then(zero_first_coil).then(lambda images: images[:2])(coils)
    assert error(result, [np.zeros(SHAPE), coils[1]]) < 1e-6
    assert result.dtype == np.complex64 and np.array_equal(result.affine, AFFINE)
    assert clarmor.function(lambda images: images[:, ::2])(coils).affine is None
    summed = clarmor.function(lambda data: clarmor.Data(data.array.sum(0), data.axes[1:]), named=True)(coils)
    assert summed.axes == ("y", "x")


def test_what_a_function_raises_reaches_the_caller_and_the_app_goes_on() -> None:
    image, app = noise(*SHAPE), clarmor.shared_app()
    with pytest.raises(ZeroDivisionError) as raised:
        clarmor.function(lambda _: 1 / 0)(image)
    assert raised.traceback[-1].name == "<lambda>"
    with pytest.raises(TypeError, match="returned None"):
        clarmor.function(lambda _: None)(image)
    with pytest.raises(ValueError, match="return clarmor.Data"):
        clarmor.function(np.ravel)(image)
    with pytest.raises(ValueError, match="use a second app"):
        app.run(clarmor.function(app.add), image)
    assert np.array_equal(app.run(clarmor.function(np.conj), image), image.conj())


def test_a_kernel_gets_its_arrays_and_arguments_by_name() -> None:
    source = """
    // kernel void commented_out(int none)
    __kernel void blend(__global const T* restrict image, global const float* ramp, Layout layout, global T* result,
                        global uchar* is_large, float2 shift, unsigned int width, ulong count) {
        const size_t i = get_global_id(0);
        if (i >= count) return;
        result[i] = GAIN * image[i] * ramp[layout_index(layout, i)] + shift + (float2)(i % width, 0);
        is_large[i] = image[i].x > 0;
    }"""
    arguments = {"shift": 1j, "width": "image.x", "count": "image.count"}
    blend = clarmor.kernel(
        '#include "clarmor.h"' + source, arguments=arguments, constants={"GAIN": 2.5}, padded=True
    )
    image, ramp = noise(*SHAPE), np.arange(48, dtype=np.float32)[:, None]
    result, is_large = clarmor.shared_app().run_many(blend, image, ramp)
    assert error(result, 2.5 * image * ramp + 1j + np.arange(40)) < 1e-6
    assert is_large.dtype == np.uint8 and np.array_equal(is_large, image.real > 0)
    with pytest.raises(ValueError, match="`ramp` must be float32"):
        blend(image, ramp.astype(float))


def test_a_kernel_can_change_the_shape() -> None:
    source = """kernel void first(global const T* coils, global T_REAL* result) {
        result[get_global_id(0)] = coils[get_global_id(0)].y;
    }"""
    coils = clarmor.Data(noise(COILS, *SHAPE), "coil,y,x", affine=AFFINE)
    result = clarmor.kernel(source, without="coil")(coils)
    assert np.array_equal(result, coils[0].imag) and np.array_equal(result.affine, AFFINE)


def test_a_wrong_kernel_says_what_is_wrong() -> None:
    source = "kernel void scale(global const float* a, global float* b, float by) {\n b[0] = typo; }"
    with pytest.raises(ValueError, match="needs `by`"):
        clarmor.kernel(source)
    with pytest.raises(ValueError, match="^kernel `scale`: .*`c"):
        clarmor.kernel(source, arguments={"by": "c.x"})
    with pytest.raises(ValueError, match="no `kernel void`"):
        clarmor.kernel("")
    with pytest.raises(clarmor.KernelError, match="(?s)scale.cl:2.*typo"):
        clarmor.kernel(source, arguments={"by": 2})(np.ones(3, np.float32))
