//! The vendors' private elements that clarmor reads.
//!
//! Their meaning is as the notes of dcm2niix give it (`Philips/README.md`, `GE/README.md`, `Siemens/README.md` and
//! `UIH/README.md` in github.com/rordenlab/dcm2niix).

pub(super) mod philips {
    use dicom_core::VR;

    use super::super::dataset::Private;

    const IMAGING: &str = "Philips Imaging DD 001";
    const MR_1: &str = "Philips MR Imaging DD 001";
    const MR_5: &str = "Philips MR Imaging DD 005";
    const MR_6: &str = "Philips MR Imaging DD 006";

    pub const B_VALUE: Private = Private::new(0x2001, IMAGING, 0x03, VR::FL);
    /// Towards the patient's left, back and head.
    pub const DIRECTION: [Private; 3] = [
        Private::new(0x2005, MR_1, 0xb0, VR::FL),
        Private::new(0x2005, MR_1, 0xb1, VR::FL),
        Private::new(0x2005, MR_1, 0xb2, VR::FL),
    ];
    /// A stored value over this is the reconstructed one, which all series of a scan share.
    pub const SCALE_SLOPE: Private = Private::new(0x2005, MR_1, 0x0e, VR::FL);
    /// In an enhanced file, the private elements of one frame.
    pub const FRAME: Private = Private::new(0x2005, MR_5, 0x0f, VR::SQ);
    /// The counters of a diffusion volume: its place in the scan (from release 5.6), its b-value and its direction.
    pub const VOLUME_COUNTERS: [Private; 3] = [
        Private::new(0x2005, MR_6, 0x96, VR::IS),
        Private::new(0x2005, MR_5, 0x12, VR::IS),
        Private::new(0x2005, MR_5, 0x13, VR::IS),
    ];
}

pub(super) mod ge {
    use dicom_core::VR;

    use super::super::dataset::Private;

    const ACQUISITION: &str = "GEMS_ACQU_01";
    const PARAMETERS: &str = "GEMS_PARM_01";

    pub const INTERNAL_SEQUENCE_NAME: Private = Private::new(0x0019, ACQUISITION, 0x9e, VR::LO);
    /// Along the scanner's logical axes.
    pub const DIRECTION: [Private; 3] = [
        Private::new(0x0019, ACQUISITION, 0xbb, VR::DS),
        Private::new(0x0019, ACQUISITION, 0xbc, VR::DS),
        Private::new(0x0019, ACQUISITION, 0xbd, VR::DS),
    ];
    /// 0 is magnitude, 1 phase, 2 real and 3 imaginary.
    pub const IMAGE_TYPE: Private = Private::new(0x0043, PARAMETERS, 0x2f, VR::SS);
    /// Some releases add 10⁹ to it.
    pub const B_VALUE: Private = Private::new(0x0043, PARAMETERS, 0x39, VR::IS);
    /// Binary fields, with the polarity of the phase encoding.
    pub const USER_DATA: Private = Private::new(0x0043, PARAMETERS, 0x2a, VR::OB);
    /// In microseconds.
    pub const ECHO_SPACING: Private = Private::new(0x0043, PARAMETERS, 0x2c, VR::SS);
    /// The first is the share of the lines that were measured.
    pub const ASSET_FACTORS: Private = Private::new(0x0043, PARAMETERS, 0x83, VR::DS);
    /// The first is the number of slices that were excited together.
    pub const BANDS: Private = Private::new(0x0043, PARAMETERS, 0xb6, VR::LO);
    /// Gzipped lines of a name and a quoted value.
    pub const PROTOCOL: Private = Private::new(0x0025, "GEMS_SERS_01", 0x1b, VR::OB);
}

pub(super) mod siemens {
    use dicom_core::VR;

    use super::super::dataset::Private;

    const MR: &str = "SIEMENS MR HEADER";

    pub const B_VALUE: Private = Private::new(0x0019, MR, 0x0c, VR::IS);
    /// In the patient's system.
    pub const DIRECTION: Private = Private::new(0x0019, MR, 0x0e, VR::FD);
    pub const CSA_IMAGE_HEADER: Private = Private::new(0x0029, "SIEMENS CSA HEADER", 0x10, VR::OB);
}

pub(super) mod united_imaging {
    use dicom_core::VR;

    use super::super::dataset::Private;

    const IMAGE: &str = "Image Private Header";

    pub const B_VALUE: Private = Private::new(0x0065, IMAGE, 0x09, VR::FD);
    /// Along the image's axes.
    pub const DIRECTION: Private = Private::new(0x0065, IMAGE, 0x37, VR::FD);
    /// One item for each tile of a grid, with its position.
    pub const TILES: Private = Private::new(0x0065, IMAGE, 0x51, VR::SQ);
}
