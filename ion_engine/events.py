"""What long jobs report to their `progress` callback."""

from ion_engine.runtime.events import Checking as Checking
from ion_engine.runtime.events import Compiling as Compiling
from ion_engine.runtime.events import Counted as Counted
from ion_engine.runtime.events import Event as Event
from ion_engine.runtime.events import LayerProgress as LayerProgress
from ion_engine.runtime.events import Notice as Notice
from ion_engine.runtime.events import Phrase as Phrase
from ion_engine.runtime.events import Progress as Progress
from ion_engine.runtime.events import Reading as Reading
from ion_engine.runtime.events import Replying as Replying
from ion_engine.runtime.events import Reviewed as Reviewed
from ion_engine.runtime.events import Scoring as Scoring
from ion_engine.runtime.events import SelectionProgress as SelectionProgress
from ion_engine.runtime.events import Tuning as Tuning
