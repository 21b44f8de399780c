/// A reading of a clock that never steps and keeps counting while the machine sleeps.
package struct Instant: Comparable, Hashable, Sendable {
    package var milliseconds: Int64

    @inlinable package init(milliseconds: Int64) { self.milliseconds = milliseconds }

    @inlinable package static func < (left: Self, right: Self) -> Bool { left.milliseconds < right.milliseconds }
    @inlinable package static func + (instant: Self, duration: Duration) -> Self {
        Self(milliseconds: instant.milliseconds + duration.milliseconds)
    }
    @inlinable package static func - (later: Self, earlier: Self) -> Duration {
        .milliseconds(later.milliseconds - earlier.milliseconds)
    }
}

extension Duration {
    @inlinable package var milliseconds: Int64 {
        let (seconds, attoseconds) = components
        return seconds * 1000 + attoseconds / 1_000_000_000_000_000
    }
    package var seconds: Int64 { components.seconds }

    package static func minutes(_ count: Int64) -> Self { .seconds(count * 60) }
    package static func hours(_ count: Int64) -> Self { .seconds(count * 3600) }
    package static func days(_ count: Int64) -> Self { .seconds(count * 86400) }
}
