//! What the values of a map measure.

/// What the values of a map measure. Pictures and the viewer show such a map in colour, with a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quantity {
    /// In milliseconds.
    T1,
    /// In milliseconds.
    T2,
    /// In milliseconds.
    T2Star,
    /// The apparent diffusion coefficient, in mm²/s.
    Adc,
    /// Off-resonance, in hertz.
    Field,
    /// The mean of the magnitude over its deviation in repeated scans.
    Snr,
    /// The factor by which unfolding raises the noise.
    GFactor,
}

impl Quantity {
    const ALL: [Self; 7] = [
        Self::T1,
        Self::T2,
        Self::T2Star,
        Self::Adc,
        Self::Field,
        Self::Snr,
        Self::GFactor,
    ];

    /// Its unit in ASCII, or nothing for a ratio.
    pub fn unit(self) -> &'static str {
        match self {
            Self::T1 | Self::T2 | Self::T2Star => "ms",
            Self::Adc => "mm^2/s",
            Self::Field => "Hz",
            Self::Snr | Self::GFactor => "",
        }
    }

    /// Its name with its unit, such as `T2 (ms)`.
    pub fn label(self) -> String {
        let name = match self {
            Self::T1 => "T1",
            Self::T2 => "T2",
            Self::T2Star => "T2*",
            Self::Adc => "ADC",
            Self::Field => "field",
            Self::Snr => "SNR",
            Self::GFactor => "g-factor",
        };
        match self.unit() {
            "" => name.to_owned(),
            unit => format!("{name} ({unit})"),
        }
    }

    /// The quantity with this [label](Self::label).
    pub(crate) fn labelled(label: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|quantity| quantity.label() == label)
    }

    /// Whether its scale is symmetric about 0.
    pub(crate) fn is_signed(self) -> bool {
        self == Self::Field
    }

    /// The colours at even steps of its scale. But for the field's, they grow steadily lighter.
    pub(crate) fn colours(self) -> [[u8; 3]; 5] {
        match self {
            Self::Field => [
                [30, 60, 150],
                [120, 170, 220],
                [245, 245, 245],
                [235, 140, 110],
                [160, 20, 40],
            ],
            Self::T1 | Self::GFactor => [
                [0, 0, 0],
                [85, 20, 120],
                [185, 55, 115],
                [250, 140, 90],
                [252, 250, 190],
            ],
            _ => [
                [0, 0, 0],
                [45, 70, 140],
                [35, 145, 140],
                [100, 200, 95],
                [250, 235, 50],
            ],
        }
    }
}
