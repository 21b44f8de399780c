import Basics
import Primitives

/// A letterbox's secret for one UTC day. It gives every later day's and no earlier one's, so erasing it closes the day
/// for good.
package struct DayKey: Equatable, Sendable {
    /// The days that a format may name: up to the year 4840.
    package static let days: Range<Int64> = 0..<1 << 20
    /// A hundred years. Each day costs one derivation, so this bounds the work that a wrong day can cause.
    package static let stepLimit: Int64 = 36_525

    /// Unix time divided by 86,400.
    package let day: Int64
    package let secret: Secret

    package init(day: Int64, secret: Secret) {
        self.day = day
        self.secret = secret
    }

    /// Nil for an earlier day, and for one more than `stepLimit` days ahead.
    package func stepped(to day: Int64) -> DayKey? {
        let (steps, overflowed) = day.subtractingReportingOverflow(self.day)
        guard !overflowed, (0...Self.stepLimit).contains(steps) else { return nil }
        var secret = secret
        for _ in 0..<steps { secret = HKDF.key(from: secret, label: "dyad1 letter next day") }
        return DayKey(day: day, secret: secret)
    }

    /// A day as it was read from a peer or a file.
    static func day(_ number: UInt64) throws(Malformed) -> Int64 {
        guard let day = Int64(exactly: number), days.contains(day) else { throw Malformed() }
        return day
    }
}
