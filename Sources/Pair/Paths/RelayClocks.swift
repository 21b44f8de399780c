import Basics
import Wire

/// What time a pair's relays say it is, which is the one clock that both devices can read.
///
/// Each pair keeps its own. If a false time on one queue moved all of a device's pairs, the relay could link them.
struct RelayClocks {
    /// Two devices that are each this near the relay are within an hour of each other, and so poll each other's day.
    static let tolerance = Duration.minutes(20)

    /// For each relay, its Unix time less our `Instant`, in seconds. A step of our own wall clock does not change that.
    private var offsets: [RelayAddress: Int64] = [:]

    /// Returns whether the relay's time is not what was known, to within a minute.
    mutating func note(unixTime: Int64, of relay: RelayAddress, at now: Instant) -> Bool {
        // The relay's word is bounded, so that no sum overflows.
        let offset = min(max(unixTime, 0), 1 << 40) - now.milliseconds / 1000
        if let known = offsets[relay], abs(offset - known) < 60 { return false }
        offsets[relay] = offset
        return true
    }

    mutating func forget(allBut relays: [RelayAddress]) { offsets = offsets.filter { relays.contains($0.key) } }

    /// False until a relay has told the time.
    func agree(with now: Moment) -> Bool { !offsets.isEmpty && disagreeingTimes(now).isEmpty }

    /// Whether some relay's time is near enough to ours for letters.
    func vouch(for now: Moment) -> Bool {
        offsets.values.contains {
            abs($0 + now.instant.milliseconds / 1000 - now.unixTime) <= LetterLimits.clockTolerance.seconds
        }
    }

    /// The days beside ours on which a relay is, whose clock does not agree with ours. A relay that is further off is
    /// not followed, so that it cannot steer a device to any queue that sweeps do not visit anyway.
    func otherDays(_ now: Moment) -> [Int64] {
        let days = disagreeingTimes(now).map(Rotation.day)
        return [now.day - 1, now.day + 1].filter(days.contains)
    }

    private func disagreeingTimes(_ now: Moment) -> [Int64] {
        offsets.values.map { $0 + now.instant.milliseconds / 1000 }
            .filter { abs($0 - now.unixTime) > Self.tolerance.seconds }
    }
}
