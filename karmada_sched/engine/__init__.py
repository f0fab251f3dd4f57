"""All that surrounds a decision: what is known, what is reserved, and whose turn it is.

The life of one binding, in ``SchedulingLoop.step``:

1. It arrives, and gets a record. The order chain ranks it and names its queue: ``QUEUED``.
2. The driver reads its workload for the pod template: ``READING``. The pipeline then gives a
   ``Decision``, and nothing has changed yet.
3. A higher priority that waits and could use that room is decided first. If it takes the room, ours
   goes back to step 2.
4. The placement is assumed: the next decision finds its room held and its quota used. The observers
   are told, and the effect is ``Place``: ``WRITING``.
5. The driver patches the spec and then the status: ``SETTLED``. If that fails, the assumption is
   dropped, and it is decided again later.
6. Its hold shrinks as its pods come. ``state/presence.py`` goes on counting them, and
   ``review/starts.py`` reports those that do not start.
7. When there is nothing to place, ``review/loop.py`` shows it to the review chain, which may move
   it. The descheduler's rounds are the same loop.

A failure is written once, with an ``Obstacle`` that names what was lacking: ``WAITING``. A topic or
an alarm makes it ``WOKEN``, and ``scheduling/precheck.py`` asks cheaply whether enough has changed.

A preemption stores each step before the next begins, so that a new leader can carry on:

1. After ``Outcomes.fail``, ``RoomMaker.ask`` has the room chain try victims and give a ``Claim``.
2. ``State.assume_claim`` holds its room at once, and it is written with the failure.
3. ``Evictor.evict`` takes each victim's share in one patch. If one may no longer go, none does, and
   the binding is decided again.
4. A victim is queued like any edited binding, and waits for its old pods to go.
5. ``Changes.room_gained`` notes that they have, and ``Waiting.wake`` wakes those whom it may help.
6. An ordinary decision places the binding, and the same patch removes the claim.
"""
