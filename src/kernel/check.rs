//! Arguments against the kernel's own signature.

use crate::device::{Parameter, Space};
use crate::{ElementType, Layout};

/// An argument, as far as its fit is concerned.
#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Buffer {
        element: ElementType,
        writes: bool,
    },
    Value {
        type_name: Option<&'a str>,
        bytes: usize,
    },
    Local(ElementType),
    Image {
        writes: bool,
    },
    Sampler,
}

/// `float4` is `("float", 4)`. `None` for a struct or a typedef, whose meaning the driver does not tell.
pub(super) fn built_in(type_name: &str) -> Option<(&str, usize)> {
    let scalar = type_name.trim_end_matches(|c: char| c.is_ascii_digit());
    let known = scalar == "half"
        || ElementType::ALL
            .iter()
            .any(|element| element.opencl_name() == scalar);
    known.then(|| (scalar, type_name[scalar.len()..].parse().unwrap_or(1)))
}

fn size_of_known(type_name: &str) -> Option<usize> {
    let Some((scalar, width)) = built_in(type_name) else {
        return match type_name {
            "Layout" => Some(Layout::BYTES),
            "Along" => Some(Layout::BYTES + size_of::<[i64; 2]>()),
            _ => None,
        };
    };
    let element = ElementType::ALL
        .iter()
        .find(|element| element.opencl_name() == scalar)?;
    Some(element.bytes() * width.next_power_of_two())
}

/// A pointer may be to the element, or to a vector of three or more of its parts. Two would pass for complex.
fn points_to(pointer: &str, element: ElementType) -> bool {
    let Some(target) = pointer.strip_suffix('*') else {
        return false;
    };
    built_in(target).is_none_or(|(scalar, width)| {
        target == element.opencl_name() || (scalar == element.real().opencl_name() && width > 2)
    })
}

/// If `given` does not fit `parameter`, what it is instead.
pub(super) fn misfit(parameter: &Parameter, given: Given) -> Option<String> {
    let Parameter {
        type_name,
        space,
        is_const,
        ..
    } = parameter;
    match given {
        Given::Buffer { element, .. }
            if !matches!(space, Space::Global | Space::Constant)
                || !points_to(type_name, element) =>
        {
            Some(format!("a buffer of {element}"))
        }
        Given::Buffer { writes: true, .. } if *is_const || *space == Space::Constant => {
            Some("a buffer that is marked as written".to_owned())
        }
        Given::Local(element) if *space != Space::Local || !points_to(type_name, element) => {
            Some(format!("local memory of {element}"))
        }
        Given::Value {
            type_name: name,
            bytes,
        } => {
            // The driver would take a sampler's bytes for a pointer, and PoCL lets some wrong sizes pass.
            let by_value = *space == Space::Private && type_name != "sampler_t";
            let differs = size_of_known(type_name)
                .is_some_and(|size| size != bytes || name.is_some_and(|name| name != type_name));
            (!by_value || differs).then(|| {
                name.map_or(format!("{bytes} bytes"), |name| {
                    format!("a value of type {name}")
                })
            })
        }
        Given::Image { .. } if image_rank(parameter).is_none() => {
            Some("a 2-D or 3-D image".to_owned())
        }
        Given::Image { writes } if writes != (*space == Space::WriteImage) => Some(format!(
            "an image that is marked as {}",
            if writes { "written" } else { "read" }
        )),
        Given::Sampler if type_name != "sampler_t" => Some("a sampler".to_owned()),
        _ => None,
    }
}

pub(super) fn image_rank(parameter: &Parameter) -> Option<usize> {
    match parameter.type_name.as_str() {
        "image2d_t" => Some(2),
        "image3d_t" => Some(3),
        _ => None,
    }
}

/// The parameter as its author wrote it.
pub(super) fn declaration(parameter: &Parameter) -> String {
    let space = match parameter.space {
        Space::Global if parameter.is_const => "global const ",
        Space::Global => "global ",
        Space::Constant => "constant ",
        Space::Local => "local ",
        Space::Private => "",
        Space::ReadImage => "read_only ",
        Space::WriteImage => "write_only ",
    };
    format!("{space}{} {}", parameter.type_name, parameter.name)
}
