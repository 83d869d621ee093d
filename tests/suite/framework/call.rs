//! Arguments by name, and a kernel as a process.

use clarmor::ndarray::array;
use clarmor::prelude::*;

use crate::support::app;

const KERNELS: &str = r#"
#include "clarmor.h"
kernel void fill(global int* out, uchar level, ulong count) {
    if (get_global_id(0) < count) out[get_global_id(0)] = level;
}
kernel void running_sum(global const T* in, Along from, global OUT* out, Along to, ulong count) {
    const size_t voxel = get_global_id(0);
    if (voxel >= count) return;
    OUT sum = 0;
    for (int n = 0; n < from.length; n++) out[along_index(to, voxel, n)] = sum += in[along_index(from, voxel, n)];
}"#;

fn source() -> Source {
    Source::new("call.cl", KERNELS)
}

#[test]
fn a_value_is_cast_only_if_its_parameter_holds_it() {
    let (mut app, shape) = (app(), Shape::line(Axis::X, 3));
    let out = app
        .alloc(&Desc::new(shape.clone(), ElementType::I32))
        .unwrap();
    let program = app
        .build(
            &source()
                .element("T", ElementType::I32)
                .element("OUT", ElementType::I32),
        )
        .unwrap();
    let call = program.call("fill").each(&shape).writes("out", out);

    let mut kernel = call
        .clone()
        .value("level", 200usize)
        .bind(&mut app)
        .unwrap();
    app.launch(&mut kernel).unwrap();
    assert_eq!(app.read::<i32>(out).unwrap().sum(), 600);
    for wrong in [
        call.clone().value("level", 256),
        call.clone().value("level", -1),
        call.clone().value("level", 0.5),
        call.clone().value("levl", 1),
        call,
    ] {
        let error = wrong.bind(&mut app).err().unwrap().to_string();
        assert!(error.contains("level"), "{error}");
    }
}

#[test]
fn a_task_walks_any_axis() {
    let input =
        Data::from_array([Axis::Y, Axis::X], &array![[1u8, 2, 3], [200, 200, 200]]).unwrap();
    let task = |axis| {
        KernelTask::new(source(), "running_sum")
            .along(axis)
            .output(|input| Ok(input.clone().with_element(ElementType::I32)))
    };
    for (axis, expected) in [
        (Axis::X, [1, 3, 6, 200, 400, 600]),
        (Axis::Y, [1, 2, 3, 201, 202, 203]),
    ] {
        let mut app = app();
        let data = app.add(input.try_clone().unwrap());
        let output = app.run(&mut task(axis), data).unwrap();
        assert_eq!(app.take(output).unwrap().values::<i32>().unwrap(), expected);
    }
    let error = task(Axis::Echo)
        .describe(std::slice::from_ref(input.desc()))
        .err()
        .unwrap();
    assert!(error.to_string().contains("echo"), "{error}");
}
