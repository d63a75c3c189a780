from trialweb.review.models.adjudications import Adjudication as Adjudication
from trialweb.review.models.adjudications import Decision as Decision
