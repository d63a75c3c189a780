from trialweb.review.models.adjudications import Adjudication as Adjudication
from trialweb.review.models.adjudications import Decision as Decision
from trialweb.review.models.adjudications import Reconciliation as Reconciliation
from trialweb.review.models.queries import Query as Query
from trialweb.review.models.queries import QueryMessage as QueryMessage
from trialweb.review.models.queries import Replacement as Replacement
from trialweb.review.models.worklist import DailyEmail as DailyEmail
from trialweb.review.models.worklist import ScanNotDone as ScanNotDone
