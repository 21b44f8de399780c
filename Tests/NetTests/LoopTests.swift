import Basics
import Glibc
import Net
import Testing

@Suite struct LoopTests {
    @Test func timersFireInOrderAndCancelledOnesNever() throws {
        let loop = try EventLoop()
        var fired: [Int] = []
        let timers = [3, 1, 4, 2].map { number in loop.after(.milliseconds(number * 20)) { fired.append(number) } }
        timers[3].cancel()
        loop.after(.milliseconds(100)) { loop.stop() }
        loop.run()
        #expect(fired == [1, 3, 4])
    }

    @Test func aLookUpThatHangsDoesNotHoldUpTheLoop() throws {
        let (loop, isReleased) = (try EventLoop(), Locked(false))
        let dialer = try Dialer(loop: loop) { _ in
            while !isReleased.withLock({ $0 }) { usleep(1000) }
            return []
        }
        var outcome: NetError?
        HTTPClient(dialer: dialer, endpoint: Endpoint(host: "slow.invalid", port: 443))
            .send(HTTPRequest(method: "GET", target: "/"), patience: .seconds(30)) { result in
                if case .failure(let error) = result { outcome = error }
                loop.stop()
            }
        // Only a loop that is still turning can end the look-up.
        loop.after(.milliseconds(20)) { isReleased.withLock { $0 = true } }
        loop.run()
        #expect(outcome == .unknownHost)
    }
}
