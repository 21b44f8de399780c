/*
 * One inviter and JOINERS joiners, from a fresh code to a working session. Run it with scripts/model.sh;
 * docs/checking.md says what it leaves out.
 *
 * The relay keeps every frame, and hands over any of them at any time, any number of times or never. That is loss,
 * repetition and reordering without limit. The devices suffer up to FAULTS faults. At some point all becomes calm:
 * the faults end, and repeats and their answers get through. Replays go on for ever.
 */

#ifndef JOINERS
#define JOINERS 2
#endif
#ifndef FAULTS
#define FAULTS 2
#endif
#if JOINERS > 3 || FAULTS > 6
#error "attempts would not fit in the sets"
#endif

/* -DBROKEN=NAME breaks one rule of the protocol. scripts/model.sh requires a counterexample for each. */
#define burn_is_not_stored 1
#define pending_is_not_stored 2
#define winner_is_refused 3
#define paired_without_confirmation 4
#define joiner_switches_early 5
#define earlier_attempts_are_kept 6
#define unknown_attempt_is_ignored 7
#define reset_aborts_attempt 8
#define served_reset_is_obeyed 9
#define late_reset_counts_as_served 10
#define pairing_serves_resets 11
#define reset_is_not_urgent 12
#define late_reset_is_never_served 13
#define burnt_code_is_accepted 14
#ifndef BROKEN
#define BROKEN 0
#endif

/* Sets of small numbers. */
#define only(n) (1 << (n))
#define upTo(n) (only((n) + 1) - 1)
#define has(set, n) (((set) & only(n)) != 0)
#define add(set, n) set = set | only(n)
#define drop(set, n) set = set & ~only(n)
#if JOINERS == 1
#define joinersThat(test) (test(0))
#elif JOINERS == 2
#define joinersThat(test) (test(0) + 2 * test(1))
#else
#define joinersThat(test) (test(0) + 2 * test(1) + 4 * test(2))
#endif

/* An `if` that does not block. */
#define when(condition) if :: (condition) ->
#define done :: else fi

/* An assertion that spin reports by name. */
#define require(property, condition) property = (condition); assert(property)
hidden byte one_joiner_per_code, paired_joiner_is_stored, stored_joiner_keeps_key, handshakes_are_bounded, no_deadlock;
hidden byte each;

mtype = { idle, starting, first, third, paired, failed };
byte faults;
bool isCalm;

#include "pairing.pml"
#include "reconnection.pml"

/* ---- Properties ---- */

#define isWronglyPaired(j) (joinStage[j] == paired && joinAttempt[j] != contact)
#define isCalling (stage != idle && !isParked)
#define isRepeating (joinersThat(isJoining) || isCalling || isParked || isAsking || isProbing)
#define isAgreed (contact && joinStage[winner] == paired && joinerSession && joinerSession == inviterSession)

/* Once it is calm, both end in one session for good, every other joiner has been refused, and all fall silent. */
ltl agreement { <> [] (isCalm -> (isAgreed && !isRepeating)) }

/* Checked after every step. */
inline invariants() {
    require(paired_joiner_is_stored, !joinersThat(isWronglyPaired));
    require(stored_joiner_keeps_key, !contact || (joinAttempt[winner] == contact && joinStage[winner] != failed));
    require(no_deadlock, isAgreed || isRepeating)
}

/* One event, handled to its end as `Device` does. It is printed only when a counterexample is replayed. */
#define step(guard, action) d_step { guard -> printf(#action); printf("\n"); action; tidy(); invariants() }

/* The same, for any member `n` of a set. */
#define stepAny(set, action) atomic { \
    (set) != 0 -> do :: has(set, n) -> break :: ((set) >> (n + 1)) != 0 -> n++ od; \
    d_step { printf(#action); printf(", n = %d\n", n); action; n = 0; tidy(); invariants() } }

/* ---- The world, which owes the devices nothing ---- */

#define mayFail (!isCalm && faults < FAULTS)

inline restartInviter() {
    codeLosesMemory();
    when(contact) forgetAttempts(attempts); inviterWantsSession(true) done
}

inline restartJoiner(j) {
    joinLosesMemory(j);
    when(contact && j == winner) joinerLosesMemory() done
}

proctype World() {
    byte n;
    do
    /* The relay hands over a frame of the pairing, */
    :: stepAny(joinersThat(sendsFirst), codeGetsFirst(n))
    :: stepAny(joinersThat(hasJoinSecond), joinGetsSecond(n))
    :: stepAny(joinersThat(hasOrphan), joinGetsOrphan(n))
    :: stepAny(joinThirds, codeGetsThird(n))
    :: stepAny(joinersThat(isToldUnknown), joinGetsRefusal(n, false))
    :: stepAny(joinersThat(isToldUsed), joinGetsRefusal(n, true))
    /* or one from the pair's queues, */
    :: stepAny(resets, joinerGetsReset(n))
    :: step(stage == first, inviterGetsFirst())
    :: step(hasSecond, joinerGetsSecond(named))
    :: stepAny(orphans, joinerGetsOrphan(n))
    :: stepAny(thirds, inviterGetsThird(n))
    :: step(refusal, joinerGetsRefusal())
    :: stepAny(packetsToJoiner, joinerGetsPacket(n))
    :: stepAny(packetsToInviter, inviterGetsPacket(n))
    /* or keeps what the joiner posts, or does nothing, so that fairness cannot make a replay come to the rescue. */
    :: step(!isCalm && isCalling, joinerRepeats())
    :: isCalm

    /* A device restarts. */
    :: step(mayFail, faults++; restartInviter())
    :: stepAny((mayFail -> joinersThat(hasNotFailed) : 0), faults++; restartJoiner(n))
    /* Other attempts push one out of the inviter's memory. */
    :: stepAny((mayFail -> answered : 0), faults++; forgetAnswered(only(n)))
    :: stepAny((mayFail -> attempts : 0), faults++; forgetAttempts(only(n)))
    /* A session is given up, with too many packets unacknowledged. */
    :: step(mayFail && inviterSession, faults++; inviterWantsSession(true))
    :: step(mayFail && joinerSession, faults++; joinerSession = 0; joinerWantsSession(true))
    /* A session is old enough to be replaced. */
    :: step(mayFail && inviterSession && !isAsking, faults++; inviterWantsSession(false))
    :: step(mayFail && joinerSession && stage == idle, faults++; joinerWantsSession(false))

    :: d_step { !isCalm -> isCalm = true; faults = 0 }
    od
}

/* ---- The devices' timers. Each is a process, so that weak fairness makes it fire while it is set. ---- */

proctype Join(byte j) { do :: step(isCalm && isJoining(j), joinRoundTrip(j)) od }

proctype Call() { do :: step(isCalm && isCalling, callRoundTrip()) od }

proctype Reset() { do :: step(isCalm && isAsking, joinerGetsReset(request)) od }

/* A probe is answered only by a peer in the same session. */
proctype InviterProbe() {
    do
    :: step(isCalm && isProbing, joinerGetsPacket(inviterSession); inviterGetsPacket(joinerSession))
    od
}

proctype JoinerProbe() {
    do
    :: step(isCalm && isParked && joinerSession == inviterSession, joinerGetsPacket(inviterSession))
    od
}

init {
    byte j;
    atomic {
        for (j : 0 .. JOINERS - 1) { joinAttempt[j] = 8 * j + 1; run Join(j) }
        run World(); run Call(); run Reset(); run InviterProbe(); run JoinerProbe()
    }
}
