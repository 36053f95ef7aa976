//! An expression laid on a pattern: the fields of `arm64_asm`'s `Number`.

use anyhow::{Context, Result, ensure};

use super::expression::Expression;
use super::pattern::Pattern;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    /// For each run of bits: its place in the word, its length, and its place in the field.
    runs: Vec<[u32; 3]>,
    zeros: u32,
    sign: u32,
    step: i64,
    offset: i64,
    min: i64,
    max: i64,
    tied: bool,
}

/// The value `field * scale + offset`, where the field is `len` bits of the word from `lsb` up.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub lsb: u32,
    pub len: u32,
    pub is_signed: bool,
    pub scale: i64,
    pub offset: i64,
}

impl Linear {
    /// The value as `arm64-disasm`'s `Linear`.
    pub fn to_rust(self) -> String {
        let Self {
            lsb,
            len,
            scale,
            offset,
            ..
        } = self;
        let kind = if self.is_signed { "signed" } else { "unsigned" };
        format!("Linear::{kind}({lsb}, {len}, {scale}, {offset})")
    }
}

impl Number {
    /// `claimed` has the bits of the operands before this one.
    pub fn new(expression: &Expression, pattern: &Pattern, claimed: u32) -> Result<Self> {
        // A power of two in the scale becomes zeros at the bottom of the field.
        let scale = if expression.scale == 0 {
            1
        } else {
            expression.scale
        };
        let mut width = scale.trailing_zeros();
        let (step, mut zeros) = (scale >> width, (1 << width) - 1);
        let mut runs: Vec<[u32; 3]> = Vec::new();
        for letter in expression.field.chars().rev() {
            if letter == '0' {
                zeros |= 1 << width;
                width += 1;
                continue;
            }
            for place in pattern.places(letter) {
                match runs.last_mut() {
                    Some([lsb, len, from]) if (*lsb + *len, *from + *len) == (place, width) => {
                        *len += 1;
                    }
                    _ => runs.push([place, 1, width]),
                }
                width += 1;
            }
        }
        ensure!(
            runs.len() <= 4,
            "a number may have at most four runs of bits"
        );

        let sign = if expression.is_signed && width > 0 {
            1 << (width - 1)
        } else {
            0
        };
        let highest = ((1 << width) - 1) & !zeros & !sign;
        let offset = expression.offset;
        let ends = [-i64::from(sign), highest.into()].map(|field| field * step + offset);
        let (min, max) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        let mut number = Self {
            runs,
            zeros,
            sign,
            step,
            offset,
            min,
            max,
            tied: false,
        };
        number.limit(expression)?;
        let shared = number.mask() & claimed;
        ensure!(
            shared == 0 || shared == number.mask(),
            "a number shares only some of its bits"
        );
        number.tied = shared != 0;
        Ok(number)
    }

    /// Narrows the range to the valid values inside the expression's limits.
    fn limit(&mut self, expression: &Expression) -> Result<()> {
        let min = expression
            .above
            .map_or(self.min, |limit| self.min.max(limit + 1));
        let max = expression
            .below
            .map_or(self.max, |limit| self.max.min(limit - 1));
        let is_valid = |value: &i64| {
            let distance = value - self.offset;
            distance % self.step == 0 && (distance / self.step) as u32 & self.zeros == 0
        };
        let valid = (min..=max).find(is_valid).zip((min..=max).rfind(is_valid));
        (self.min, self.max) = valid.context("the limits leave no value")?;
        Ok(())
    }

    /// A register's number as a sum: of two runs, each a rotation of the word to the right and a
    /// mask, and of a constant.
    pub fn as_register(&self) -> Result<([(u32, u32); 2], i64)> {
        ensure!(
            self.runs.len() <= 2 && self.step == 1 && self.sign == 0,
            "a register's number is at most two runs of bits, plus a constant"
        );
        let run = |index: usize| match self.runs.get(index) {
            Some([lsb, len, from]) => ((32 + lsb - from) % 32, ((1 << len) - 1) << from),
            None => (0, 0),
        };
        Ok(([run(0), run(1)], self.offset))
    }

    /// The number in the words that have `bits` under `mask`, if at most one of its runs varies
    /// among them, and if it is within its limits in all of them.
    pub fn linear(&self, (mask, bits): (u32, u32)) -> Option<Linear> {
        let part = |word: u32, [lsb, len, from]: [u32; 3]| (word >> lsb & ((1 << len) - 1)) << from;
        let field = |word| self.runs.iter().map(|&run| part(word, run)).sum::<u32>();
        let signed = |field: u32| i64::from(field ^ self.sign) - i64::from(self.sign);
        let value = |field| signed(field) * self.step + self.offset;
        let (fixed, free) = (field(bits & mask), field(!mask));
        let ends = [fixed | free & self.sign, fixed | free & !self.sign].map(value);
        let mut varying = self.runs.iter().filter(|&&run| part(!mask, run) != 0);
        let run @ [lsb, len, from] = varying.next().copied().unwrap_or([0; 3]);
        let is_valid = ends.iter().all(|end| (self.min..=self.max).contains(end));
        (is_valid && varying.next().is_none()).then(|| Linear {
            lsb,
            len,
            is_signed: part(!0, run) & self.sign != 0,
            scale: self.step << from,
            offset: value(fixed & !part(!0, run)),
        })
    }

    /// Its bits in the word.
    pub fn mask(&self) -> u32 {
        self.runs
            .iter()
            .fold(0, |mask, [lsb, len, _]| mask | ((1 << len) - 1) << lsb)
    }

    /// The value as Rust, without the fields that are as in `Number::ZERO`.
    pub fn to_rust(&self) -> String {
        let runs = (0..4).map(|place| match self.runs.get(place) {
            Some([lsb, len, from]) => format!("Bits({lsb}, {len}, {from})"),
            None => "Bits::NONE".to_owned(),
        });
        let mut text = format!(
            "Number {{ bits: [{}], ",
            runs.collect::<Vec<_>>().join(", ")
        );
        let fields = [
            ("zeros", self.zeros.into(), 0),
            ("sign", self.sign.into(), 0),
            ("step", self.step, 1),
            ("offset", self.offset, 0),
            ("min", self.min, 0),
            ("max", self.max, 0),
        ];
        for (name, value, _) in fields.iter().filter(|(_, value, default)| value != default) {
            text += &format!("{name}: {value}, ");
        }
        text + if self.tied { "tied: true, " } else { "" } + "..Number::ZERO }"
    }
}
