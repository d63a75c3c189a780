from trialweb.review.models.adjudications import Adjudication as Adjudication
from trialweb.review.models.adjudications import Decision as Decision
from trialweb.review.models.worklist import DailyEmail as DailyEmail
from trialweb.review.models.worklist import ScanNotDone as ScanNotDone
