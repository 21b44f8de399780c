import Basics

/// A Unix time that has surely come. Keys are given up by it, since by our clock alone one wrong setting would destroy
/// them for good.
///
/// It is the earlier of our own clock and the latest that anything else attests: a relay's `Date`, or the day of a key
/// that we stored, each carried forward by our running time.
struct ProvenTime {
    /// The attested Unix time less our `Instant`, in seconds.
    private var offset: Int64?

    mutating func noteRelay(unixTime: Int64, at now: Instant) {
        // The relay's word is bounded, so that no sum overflows.
        attest(min(max(unixTime, 0), 1 << 40), at: now)
    }

    /// Our own stored key is never later than yesterday's.
    mutating func noteStoredKey(ofDay day: Int64, at now: Instant) {
        attest((day + 1) * Rotation.secondsPerDay - LetterLimits.clockTolerance.seconds, at: now)
    }

    func unixTime(_ now: Moment) -> Int64 {
        guard let offset else { return 0 }
        return min(now.unixTime, offset + now.instant.milliseconds / 1000)
    }

    func day(_ now: Moment) -> Int64 { Rotation.day(unixTime(now)) }

    private mutating func attest(_ unixTime: Int64, at now: Instant) {
        let attested = unixTime - now.milliseconds / 1000
        offset = max(offset ?? attested, attested)
    }
}
