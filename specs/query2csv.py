from donkey import Specification
from wirers.query2csv import QueryToCsvWirer


class QueryToCsvSpecification(Specification):
    config = "../properties/query2csv.properties"
    wirer = QueryToCsvWirer
