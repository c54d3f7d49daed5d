"""How many requests may be in flight: half as many when the server pushes back, then slowly more again."""

import time
from threading import Condition


class Throttle:
    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = 1.0  # one request finds a wrong key, name or parameter as well as many do
        self._opened = False
        self._flying = 0
        self._lowered = self._resume = 0.0
        self._changed = Condition()
        self.stopped = False

    def enter(self) -> float | None:
        """Wait for a place. Give the time when it came, or None once stopped."""
        with self._changed:
            while not self.stopped:
                now = time.monotonic()
                if now >= self._resume and self._flying < int(self._limit):
                    self._flying += 1
                    return now
                self._changed.wait(self._resume - now if now < self._resume else None)
        return None

    def leave(self) -> None:
        with self._changed:
            self._flying -= 1
            self._changed.notify_all()

    def widen(self) -> None:
        with self._changed:
            self._limit = min(self._limit + 1 / self._limit, self._most) if self._opened else self._most
            self._opened = True

    def narrow(self, entered: float, pause: float) -> None:
        """Hold every request for `pause` seconds. Requests that were in flight together lower the limit once."""
        with self._changed:
            now = time.monotonic()
            self._resume = max(self._resume, now + pause)
            if entered >= self._lowered:
                self._limit, self._lowered = max(self._limit / 2, 1), now

    def sleep(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.stopped, seconds)

    def stop(self) -> None:
        with self._changed:
            self.stopped = True
            self._changed.notify_all()
