import Basics
import CSystem

/// Where keys and salts come from. Protocol code takes one as an argument, so a test can replay any history.
package protocol Entropy {
    func fill(_ buffer: UnsafeMutablePointer<UInt8>, count: Int)
}

/// The kernel's generator, and the only kind that the programs contain.
package struct SystemEntropy: Entropy {
    package init() { Libraries.start }
    package func fill(_ buffer: UnsafeMutablePointer<UInt8>, count: Int) { randombytes_buf(buffer, count) }
}

extension Entropy {
    package func secret(count: Int = Secret.keySize) -> Secret { Secret(count: count) { fill($0, count: count) } }

    package func bytes(_ count: Int) -> Bytes {
        var bytes = Bytes(repeating: 0, count: count)
        fill(&bytes, count: count)
        return bytes
    }

    package func number() -> UInt64 { bytes(8).reduce(0) { $0 << 8 | UInt64($1) } }

    /// Up to a quarter longer, so that devices which failed together do not retry together.
    package func jitter(_ delay: Duration) -> Duration {
        delay + .milliseconds(Int64(number() % UInt64(delay.milliseconds / 4 + 1)))
    }
}
