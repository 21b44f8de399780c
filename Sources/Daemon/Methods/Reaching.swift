import API
import Basics
import Pair
import Wire

/// Calls that first make sure that the network will carry what they begin. Each function returns nil, for its handler
/// to return, and answers the call with the result of `step`, unless that is nil too.
extension Daemon {
    /// For a pairing code. The local network will do, unless the caller has named the relays, which may be mistyped.
    func afterFindingAWay<M>(
        through relays: [RelayAddress], areNamed: Bool, for call: TypedCall<M>,
        _ step: @escaping () throws(Failure) -> M.Result?
    ) -> M.Result? {
        afterLocalNetworkHasStarted(for: call) { [self] () throws(Failure) in
            if let problem = local.problem, relays.isEmpty { throw problem }
            return afterReaching(hasLocalNetwork && !areNamed ? [] : relays, for: call, step)
        }
    }

    var hasLocalNetwork: Bool { isOn(.lan) && local.problem == nil }

    /// Goes on once it is known whether the local network works.
    func afterLocalNetworkHasStarted<M>(for call: TypedCall<M>, _ step: @escaping () throws(Failure) -> M.Result?)
        -> M.Result?
    {
        if local.isStarting {
            loop.after(.milliseconds(5)) { [self] in
                answer(call) { afterLocalNetworkHasStarted(for: call, step) }
            }
        } else {
            answer(call, with: step)
        }
        return nil
    }

    /// Goes on once one of the relays has answered.
    func afterReaching<M>(
        _ relays: [RelayAddress], for call: TypedCall<M>, _ step: @escaping () throws(Failure) -> M.Result?
    ) -> M.Result? {
        transport.testAny(of: Array(relays.prefix(Limits.configuredRelays))) { [self] failure in
            if let failure { return call.fail(failure) }
            answer(call) { () throws(Failure) in
                try checkNotMoving(for: call)
                return try step()
            }
        }
        return nil
    }
}
