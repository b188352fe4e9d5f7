//! Random arithmetic. Little of it can reject.

use super::Generator;
use super::types::Ty;

impl Generator {
    fn literal(&mut self, bits: u32, signed: bool) -> String {
        let ty = Ty::Int(bits, signed);
        let most = u128::MAX >> (128 - bits.min(128) + u32::from(signed));
        let number = match self.rng.u32(0..8) {
            0 => return format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            1 => self.rng.u128(..=most),
            2 => (1 << self.rng.u32(0..bits.min(128) - 1)) - self.rng.u128(0..2),
            _ => self.rng.u128(0..10),
        };
        if signed && self.one_in(3) { format!("(-{number}{ty})") } else { format!("({number}{ty})") }
    }

    /// Never a constant, so that it cannot be an error at compile time.
    fn unknown(&mut self, bits: u32, signed: bool, depth: u32) -> String {
        let ty = Ty::Int(bits, signed);
        let from = self.place(false, depth, |from| matches!(from, Ty::Int(..)));
        match from.map_or(("seed".into(), Ty::U64), |place| (place.text, place.ty)) {
            (text, from) if from == ty => text,
            (text, Ty::Int(wider, _)) if wider >= bits => format!("{text}.truncate::<{ty}>()"),
            (text, Ty::Int(from, true)) if bits == 256 => format!("({text}.truncate::<u{from}>() as {ty})"),
            (text, Ty::Int(_, true)) if !signed => format!("({text} as i{bits}).truncate::<{ty}>()"),
            (text, _) => format!("({text} as {ty})"),
        }
    }

    pub(super) fn integer(&mut self, bits: u32, signed: bool, depth: u32) -> String {
        if depth == 0 || self.one_in(6) {
            return if self.rng.bool() { self.literal(bits, signed) } else { self.unknown(bits, signed, 0) };
        }
        let ty = Ty::Int(bits, signed);
        let a = self.expression(&ty, depth - 1);
        let other = |this: &mut Self| this.expression(&ty, depth - 1);
        let amount = |this: &mut Self| match this.rng.bool() {
            true => this.rng.u32(0..bits).to_string(),
            false => format!("({} % {bits})", this.expression(&Ty::U64, depth - 1)),
        };
        let operator = self.pick(&["+", "-", "*", "/", "%"]);
        match self.rng.u32(0..140) {
            0 => format!("({a} {operator} {})", self.unknown(bits, signed, depth - 1)),
            1..10 => {
                // Operands so small that the check can never fail, which the optimiser may find out.
                let mask = u128::MAX >> (129 - bits.min(128) / 2);
                format!("((({a} & {mask}) + {}) {operator} (({} & {mask}) | 1))", mask, other(self))
            }
            10..35 => format!("({a} {} {})", self.pick(&["&", "|", "^"]), other(self)),
            35..45 => format!("({a} >> {})", amount(self)),
            45..55 => format!(
                "{a}.{}({})",
                self.pick(&["wrapping_shl", "rotate_left", "rotate_right"]),
                amount(self)
            ),
            55..59 => format!("(!{a})"),
            59..62 => format!("({} as {ty})", self.expression(&Ty::Bool, depth - 1)),
            62..66 => format!("({a} {} (({} & 63) + 1))", self.pick(&["/", "%"]), other(self)),
            66..76 => self.unknown(bits, signed, depth - 1),
            76..80 => format!(
                "{a}.checked_{}({}).unwrap_or({})",
                self.pick(&["add", "sub", "mul"]),
                other(self),
                other(self)
            ),
            80..92 => format!(
                "{a}.{}({})",
                self.pick(&["min", "max", "saturating_add", "saturating_sub"]),
                other(self)
            ),
            92..98 => format!("({a} {} {})", self.pick(&["/", "%"]), self.pick(&[3, 7, 10, 16, 37, 100])),
            98..102 => format!(
                "({a}.{}().min(99) as {ty})",
                self.pick(&["leading_zeros", "trailing_zeros", "count_ones"])
            ),
            102..105 => format!("{ty}::from_be_bytes({a}.to_le_bytes())"),
            105..107 => format!("{a}.checked_shl({}).unwrap_or({})", self.rng.u32(0..bits + 2), other(self)),
            107 => format!("{a}.wrapping_pow({})", self.rng.u32(0..5)),
            108 if !signed => format!("{a}.isqrt()"),
            109..112 if !signed && bits < 256 => {
                let (name, divisor) = (self.name('d'), other(self));
                format!(
                    "({{ let {name} = {divisor} | 1; {a}.mul_div({}.min({name}), {name}) }})",
                    other(self)
                )
            }
            _ => format!("{a}.wrapping_{}({})", self.pick(&["add", "add", "sub", "mul"]), other(self)),
        }
    }
}
