// These tests stand in for another OpenCL library.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use clarmor::raw::opencl3::command_queue::{enqueue_copy_buffer, enqueue_fill_image};
use clarmor::raw::opencl3::event::{CL_COMPLETE, Event, create_user_event, set_user_event_status};
use clarmor::raw::opencl3::types::{cl_command_queue, cl_mem};
use clarmor::raw::{self, opencl3};

use super::*;
use crate::support::*;

fn copy_bytes(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    offset: usize,
    bytes: usize,
) -> Result<()> {
    // SAFETY: the buffers are live, and the driver checks the ranges.
    let call =
        unsafe { enqueue_copy_buffer(queue, from, to, offset, 0, bytes, 0, std::ptr::null()) };
    call.map(Event::new)
        .map(drop)
        .map_err(|code| raw::error("my copy", code))
}

#[test]
fn a_native_task_is_ordered_and_timed_like_a_kernel() {
    for mut app in apps() {
        let [a, b] = [(); 2].map(|()| app.add(ramp(Shape::line(Axis::X, 4))));
        let [mut before, mut after] =
            [(a, 2.0), (b, 10.0)].map(|(x, by)| bind_scale(&mut app, x, x, by).unwrap());
        let other = app.add_queue().unwrap();
        app.start_profile().unwrap();
        app.launch(&mut before).unwrap();
        app.select_queue(other).unwrap();
        let copy =
            |task: &raw::Task| copy_bytes(task.queue.get(), task.inputs[0], task.outputs[0], 8, 8);
        let event = raw::task(&mut app, "shift", &[a], &[b], copy).unwrap();
        app.select_queue(0).unwrap();
        app.launch(&mut after).unwrap();
        assert_eq!(values(&mut app, b), [40.0, 60.0, 20.0, 30.0]);
        let (duration, tasks) = (
            event.duration().unwrap(),
            app.finish_profile().unwrap().tasks(),
        );
        assert_eq!((tasks[0].name.as_str(), tasks[0].time), ("shift", duration));

        let beyond = |task: &raw::Task| {
            copy_bytes(
                task.queue.get(),
                task.inputs[0],
                task.outputs[0],
                0,
                1 << 20,
            )
        };
        assert_refused(
            raw::task(&mut app, "far", &[a], &[b], beyond),
            &["task `far`: my copy failed with CL_INVALID_VALUE"],
        );
    }
}

#[test]
fn the_raw_objects_are_the_apps_own() {
    for mut app in apps() {
        assert_eq!(
            raw::context(&app).default_device(),
            raw::device(app.device()).id()
        );
        assert!(
            raw::program(&program(&mut app))
                .kernel_names()
                .contains("scale")
        );
        let [a, b] = [(); 2].map(|()| app.add(ramp(shape([(Axis::Y, 2), (Axis::X, 2)]))));
        let [from, to] = [a, b].map(|data| raw::buffer(&mut app, data).unwrap());
        copy_bytes(raw::queue(&app).get(), from, to, 12, 4).unwrap();
        raw::queue(&app).finish().unwrap();
        assert_eq!(values(&mut app, b), [3.0, 1.0, 2.0, 3.0]);

        let (image, colour) = (raw::image(&mut app, a).unwrap(), [9f32; 4]);
        let (queue, origin, region) = (raw::queue(&app).get(), [1, 0, 0], [1, 2, 1]);
        // SAFETY: the image is live, and the colour and the region have four and three entries.
        let call = unsafe {
            enqueue_fill_image(
                queue,
                image,
                colour.as_ptr().cast(),
                origin.as_ptr(),
                region.as_ptr(),
                0,
                std::ptr::null(),
            )
        };
        Event::new(call.unwrap()).wait().unwrap();
        assert_eq!(values(&mut app, a), [0.0, 9.0, 2.0, 9.0]);
    }
}

#[test]
fn a_launch_waits_for_the_events_that_it_is_given() {
    let mut app = app();
    let [a, b] = [(); 2].map(|()| app.add(ramp(Shape::line(Axis::X, 2))));
    let [mut first, mut second] = [a, b].map(|data| bind_scale(&mut app, data, data, 2.0).unwrap());
    // PoCL compiles at the first launch, which would hold a kernel back as well as the gate does.
    for kernel in [&mut first, &mut second] {
        app.launch(kernel).unwrap().wait().unwrap();
    }
    let other = app.add_queue().unwrap();
    let gate = Event::new(create_user_event(raw::context(&app).get()).unwrap());
    // SAFETY: the gate is a live event of the queue's context.
    let held = unsafe {
        opencl3::command_queue::enqueue_barrier_with_wait_list(
            raw::queue(&app).get(),
            1,
            &gate.get(),
        )
    };
    drop(Event::new(held.unwrap()));
    // Another thread opens the gate, in case a driver blocks on it.
    let opener = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(30));
        let opened = Instant::now();
        set_user_event_status(gate.get(), CL_COMPLETE).map(|()| opened)
    });
    let behind_gate = app.launch(&mut first).unwrap();
    app.select_queue(other).unwrap();
    raw::event(&app.launch_after(&mut second, &[behind_gate]).unwrap())
        .wait()
        .unwrap();
    assert!(
        Instant::now() >= opener.join().unwrap().unwrap(),
        "the kernel ran before the gate was opened"
    );
    assert_eq!([values(&mut app, a), values(&mut app, b)], [[0.0, 4.0]; 2]);
}

#[test]
fn a_file_that_is_no_device_memory_is_not_imported() {
    let app = ClApp::builder().build().unwrap();
    let error = raw::ExternalMemory::import(&app, tempfile::tempfile().unwrap().into(), 1 << 21)
        .err()
        .unwrap();
    assert!(
        error.to_string().contains("import") && error.to_string().contains(&app.device().name),
        "{error}"
    );
}
